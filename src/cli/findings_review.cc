#include "cli/findings_review.h"

#include <algorithm>
#include <iterator>

#include "cli/confirm.h"
#include "host/trust/cut_passages.h"

namespace bulkhead::cli {
namespace {

// As in `approve`, what is withheld is accepted together, and each cut passage has an answer of its own.
Result<> review_findings_of_server(std::vector<trust::Waiting> items, const Arguments& arguments,
                                   const Caller& caller, std::FILE* out) {
  const Palette palette(caller.environment);
  if (arguments.has("yes")) {
    for (trust::Waiting& item : items) {
      item.diff.clear();
      fmt::print(out, "{}", format_waiting(item, palette));
    }
    return {};
  }
  Strings withheld;
  for (const trust::Waiting& item : items) {
    if (item.kind == trust::ApprovalKind::passage) continue;
    fmt::print(out, "{}", format_waiting(item, palette));
    withheld.push_back(item.id);
  }
  const std::string_view question = withheld.size() == 1 ? "This is withheld from the model. Accept it?"
                                                         : "These are withheld from the model. Accept them?";
  if (!withheld.empty() && TRY(confirm(arguments, caller, question))) {
    for (const std::string& id : withheld) TRY(trust::accept(caller, id));
  }
  for (const trust::Waiting& item : items) {
    if (item.kind == trust::ApprovalKind::passage) TRY(offer_to_restore(item, arguments, caller, out));
  }
  return {};
}

}  // namespace

std::string format_waiting(const trust::Waiting& item, const Palette& palette) {
  const std::string heading = fmt::format("{}{}{}: {}", item.server, item.ad_hoc ? " (ad hoc)" : "",
                                          item.user.empty() ? "" : ", for " + item.user, item.title);
  std::string text = fmt::format("{}  {}\n", palette.paint(Tone::strong, heading),
                                 palette.paint(Tone::faint, "ID " + item.id));
  for (const auto& reason : item.reasons)
    text += fmt::format("  {}\n", palette.paint(Tone::warning, "! " + reason));
  return text + format_diff(item.diff, palette) + '\n';
}

Result<> offer_to_restore(const trust::Waiting& cut, const Arguments& arguments, const Caller& caller,
                          std::FILE* out) {
  fmt::print(out, "{}", format_waiting(cut, Palette(caller.environment)));
  fmt::print(out,
             "The tool stays usable, but the model does not see this text, which may hold guidance that you "
             "want it to have.\n");
  const bool restores = TRY(confirm(arguments, caller, "Restore it?"));
  if (restores) TRY(trust::accept(caller, cut.id));
  fmt::print(out, "{}\n", restores ? "Restored." : "It stays cut.");
  return {};
}

Result<> review_trial_findings(const Strings& servers, const Arguments& arguments, const Caller& caller,
                               std::FILE* out) {
  std::vector<trust::Waiting> items = TRY(trust::list_waiting(caller));
  const std::vector<trust::Waiting> cuts = TRY(trust::list_cuts(caller));
  items.insert(items.end(), cuts.begin(), cuts.end());
  std::erase_if(items, [](const trust::Waiting& item) {
    return item.reasons.empty() || item.ad_hoc || item.refused || trust::is_about_launch(item.kind) ||
           item.kind == trust::ApprovalKind::question;
  });
  for (const std::string& server : servers) {
    std::vector<trust::Waiting> found;
    std::ranges::copy_if(items, std::back_inserter(found),
                         [&](const trust::Waiting& item) { return item.server == server; });
    TRY(review_findings_of_server(std::move(found), arguments, caller, out));
  }
  return {};
}

}  // namespace bulkhead::cli
