#include "host/trust/question_records.h"

#include <chrono>

#include "lib/base/files.h"
#include "lib/base/hash.h"

namespace bulkhead::trust {
namespace {

constexpr int64_t kOnceLife = 5 * kMinute;
constexpr size_t kMostRecords = 200;
// A shared question's ID begins as the name of its document does, so that it is found without reading all.
constexpr size_t kDigitsOfDocument = 4;

store::File questions_named(const Caller& caller, const std::string& name) {
  return store::shareable(caller.folders, name, {.path = caller.folders.state + "/trust/questions.json"});
}

std::string digest_of_user(const Caller& caller) { return to_hex(sha256(caller.served_user).substr(0, 16)); }

}  // namespace

store::File questions_file(const Caller& caller) {
  return questions_named(caller, "questions/" + digest_of_user(caller));
}

std::string new_question_id(const Caller& caller) {
  std::string id = to_hex(random_bytes(8));
  if (!caller.folders.shared.empty())
    id.replace(0, kDigitsOfDocument, digest_of_user(caller), 0, kDigitsOfDocument);
  return id;
}

Result<std::vector<store::File>> files_with_questions(const Caller& caller, std::string_view id) {
  if (caller.folders.shared.empty() || !caller.served_user.empty())
    return std::vector{questions_file(caller)};
  const store::Selection selection{.starting_with = visible(id.substr(0, kDigitsOfDocument)),
                                   .changed_within = std::chrono::seconds(2 * kQuestionLife / 1000)};
  const Strings names = TRY(store::list(questions_named(caller, "questions"), selection));
  std::vector<store::File> files;
  for (const std::string& name : names) files.push_back(questions_named(caller, "questions/" + name));
  return files;
}

std::string policy_key(bool ad_hoc, const Caller& caller) {
  return ad_hoc || !caller.folders.shared.empty()
             ? ""
             : visible(real_path(caller.policy_file).value_or(caller.policy_file));
}

bool is_live(const Json& record) { return integer_member(record, "expires") > unix_milliseconds(); }

Result<> update_records(const store::File& file,
                        const std::function<void(JsonArray& waiting, JsonArray& answers)>& change) {
  return store::update(file, [&](JsonObject& object) -> Result<> {
    JsonArray waiting;
    JsonArray answers;
    const Json stored = object;
    std::ranges::copy_if(array_member(stored, "waiting"), std::back_inserter(waiting), is_live);
    std::ranges::copy_if(array_member(stored, "answers"), std::back_inserter(answers), is_live);
    change(waiting, answers);
    for (JsonArray* records : {&waiting, &answers}) {
      if (records->size() > kMostRecords) records->erase(records->begin(), records->end() - kMostRecords);
    }
    object["waiting"] = std::move(waiting);
    object["answers"] = std::move(answers);
    return {};
  });
}

bool are_answered(const JsonArray& answers, const Strings& bindings) {
  return !bindings.empty() && std::ranges::all_of(bindings, [&](const std::string& bound_to) {
    return find_record(answers, "binding", bound_to) != answers.end();
  });
}

void drop_answered(JsonArray& waiting, const JsonArray& answers) {
  const auto is_answered = [&](const Json& record) {
    return are_answered(answers, strings_member(record, "for_session"));
  };
  JsonArray kept;
  std::ranges::remove_copy_if(waiting, std::back_inserter(kept), is_answered);
  waiting = std::move(kept);
}

Json answer_record(const std::string& bound_to, Scope scope) {
  return JsonObject{{"binding", bound_to},
                    {"scope", spelling(scope)},
                    {"expires", unix_milliseconds() + (scope == Scope::once ? kOnceLife : kSessionLife)}};
}

}  // namespace bulkhead::trust
