#include "host/monitor/write_offers.h"

#include <algorithm>

#include "host/monitor/admission.h"
#include "host/monitor/file_events.h"
#include "host/needs/offer_rules.h"
#include "host/plan/find_protection.h"
#include "host/trust/question_store.h"
#include "lib/base/paths.h"

namespace bulkhead::monitor {
namespace {

// Nobody reads more than this in a form, and a client may cut it.
constexpr size_t kMostLinesInForm = 120;
constexpr size_t kLongestForm = 6000;

bool deletes(const broker::HeldWrite& write) { return !write.content; }
bool deletes(const trust::ShownWrite& write) { return !write.after; }

template <typename Write>
HeldWords words_for(const std::vector<Write>& writes, const std::string& home) {
  const auto is_deletion = [](const Write& write) { return deletes(write); };
  HeldWords words{.files = visible(abbreviate_home(writes.front().path, home), 150),
                  .is_plural = writes.size() > 1,
                  .only_deletes = std::ranges::all_of(writes, is_deletion)};
  if (!words.is_plural) {
    words.act = words.only_deletes ? "deletion of" : "write to";
    return words;
  }
  words.files +=
      fmt::format(" and {} other protected file{}", writes.size() - 1, writes.size() > 2 ? "s" : "");
  words.act = words.only_deletes                         ? "deletions of"
              : std::ranges::any_of(writes, is_deletion) ? "changes to"
                                                         : "writes to";
  return words;
}

std::string say_not_made(const HeldWords& words, std::string_view why) {
  return fmt::format("The {} {} {} NOT made, whatever the server reports: {}.", words.act, words.files,
                     words.is_plural ? "were" : "was", why);
}

std::string why_writes_wait(const HeldWords& words, const std::string& tool) {
  return fmt::format("{}. It tried that during {}.",
                     words.only_deletes ? "This machine runs or trusts what is there"
                                        : "This machine would later run or trust what is written there",
                     learn::is_plain_name(tool) ? "its call of " + tool : "a call");
}

std::string form_about(const trust::ShownWrites& shown, const HeldWords& words) {
  const std::string request =
      words.only_deletes ? "delete"
                         : fmt::format("make {} {}", words.is_plural ? "these" : "this one", words.act);
  std::string text = fmt::format("bulkhead: allow {} to {} {}?\n{}\n", shown.server, request, words.files,
                                 why_writes_wait(words, shown.call.tool));
  for (const trust::DiffLine& line : shown.diff) text += fmt::format("\n{} {}", line.sign, line.text);
  return shown.diff.size() <= kMostLinesInForm && text.size() <= kLongestForm ? text : "";
}

}  // namespace

Result<std::string> WriteOffers::file_question(trust::ShownWrites& shown, const HeldWords& words) {
  const Invocation& invocation = policy_.invocation();
  if (!policy_.snapshot().holds_writes) return fail("its entry does not ask");
  const Strings lasting =
      TRY(plan::find_protection(policy_.without_session_grants(), invocation.caller, launch_of(invocation)))
          .roots;
  for (const std::string& root : shown.roots) {
    if (std::ranges::count(lasting, root) == 0) shown.session_roots.push_back(root);
  }
  shown.workspace = invocation.workspace;
  shown.working_folder = invocation.caller.working_folder;
  shown.is_recorded = invocation.entry.undo;
  shown.launch = launch_;
  take_answers();
  const std::string name = TRY(trust::keep_writes(invocation.caller, shown, session_));
  const bool is_open = std::ranges::any_of(open_, [&](const auto& open) { return open.second.name == name; });
  if (!is_open && budget_.is_spent()) {
    trust::discard_writes(invocation.caller, name);
    return fail("the server has caused too many questions in the last ten minutes");
  }
  const Inquiry inquiry{.kind = QuestionKind::write,
                        .subject = words.files,
                        .rules = {RuleId::protect},
                        .reason = why_writes_wait(words, shown.call.tool),
                        .fingerprint = name};
  std::string id = TRY(trust::ask(invocation.entry, invocation.caller, inquiry, session_));
  if (!open_.contains(id)) open_[id] = {words, name, budget_.spend()};
  return id;
}

std::optional<messages::WriteQuestion> WriteOffers::offer(const std::vector<broker::HeldWrite>& held,
                                                          const changes::Cause& call) {
  const PolicySnapshot& policy = policy_.snapshot();
  auto shown = trust::show_writes(held, policy.protection, policy_.invocation().caller);
  if (shown && shown->writes.empty()) return std::nullopt;
  if (shown) shown->call = call;
  const std::string& home = policy.protection.home;
  const HeldWords words = shown ? words_for(shown->writes, home) : words_for(held, home);
  const Result<std::string> id = shown ? file_question(*shown, words) : Failure(shown.error());

  messages::WriteQuestion question{
      .not_made = plan::describe_standing(policy.protection, held.front().path,
                                          {plan::Standing::Level::read_only, held.front().pattern})};
  Event& not_made = question.not_made;
  not_made.reason = say_not_made(words, "this machine runs or trusts what is there");
  if (id) {
    question.id = *id;
    question.text = form_about(*shown, words);
    not_made.verdict = Verdict::ask;
    not_made.reason += " That takes the user's yes in a terminal; do not repeat the call.";
    not_made.fix = fix::Answer{*id};
  } else {
    not_made.reason += fmt::format(" The user cannot be asked, since {}.", id.error().message);
  }
  std::vector<broker::FileRefusal> skipped;
  for (const broker::HeldWrite& write : held) {
    if (write.is_checkout)
      skipped.push_back({.path = write.path, .pattern = write.pattern, .is_removal = !write.content});
  }
  question.unfinished_checkout = unfinished_checkout(skipped, policy.protection, policy.policy_for_fix);
  return question;
}

bool WriteOffers::answer(const messages::AnswerWrites& request) {
  // A failure of the writes is stored with the answer.
  if (open_.contains(request.id)) {
    std::ignore = trust::answer_question(policy_.invocation().caller, request.id,
                                         request.is_yes ? std::optional(Scope::once) : std::nullopt);
  }
  take_answers();
  return !open_.contains(request.id);
}

void WriteOffers::take_answers() {
  std::erase_if(open_, [this](const auto& open) {
    const auto& [id, offer] = open;
    const auto answer = trust::find_answer(policy_.invocation().caller, id);
    if (!answer || answer->waits) return false;
    if (answer->scope) budget_.note_yes(offer.time);
    const bool is_made = answer->scope && answer->failure.empty();
    const HeldWords& words = offer.words;
    const std::string reason =
        is_made ? fmt::format("The user has allowed the {} {}, and {} been made.", words.act, words.files,
                              words.is_plural ? "they have" : "it has")
                : say_not_made(words, answer->scope ? answer->failure : "the user did not allow it");
    on_answer_({id,
                {EventKind::file, is_made ? Verdict::allow : Verdict::refuse, words.files, RuleId::protect,
                 reason}});
    return true;
  });
}

}  // namespace bulkhead::monitor
