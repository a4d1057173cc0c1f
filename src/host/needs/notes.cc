#include "host/needs/notes.h"

#include "lib/base/paths.h"
#include "model/policy/command_line_grants.h"

namespace bulkhead::learn {
namespace {

Notes notes_from_json(const Json& stored) {
  Notes notes{.watch_until = integer_member(stored, "watch_until"),
              .reviewed = integer_member(stored, "reviewed")};
  for (const Json& need : array_member(stored, "wants")) {
    if (const auto key = from_spelling<GrantKey>(string_member(need, "key")))
      notes.needs.insert({*key, string_member(need, "subject")});
  }
  return notes;
}

}  // namespace

store::File notes_file(const policy::Entry& entry, const Caller& caller) {
  return {.path = join_path(caller.folders.state, fmt::format("learn/{}.json", policy::storage_key(entry)))};
}

Result<Notes> read_notes(const store::File& file) {
  const JsonObject stored = TRY(store::read(file));
  return notes_from_json(stored);
}

Result<> change_notes(const store::File& file, const std::function<void(Notes&)>& change) {
  return store::update(file, [&](JsonObject& stored) -> Result<> {
    Notes notes = notes_from_json(stored);
    change(notes);
    JsonArray needs;
    for (const Need& need : notes.needs)
      needs.emplace_back(JsonObject{{"key", spelling(need.key)}, {"subject", need.target}});
    stored["watch_until"] = notes.watch_until;
    stored["reviewed"] = notes.reviewed;
    stored["wants"] = std::move(needs);
    return {};
  });
}

bool is_watched(const policy::Entry& entry, const Caller& caller) {
  return !entry.ad_hoc &&
         read_notes(notes_file(entry, caller)).value_or(Notes{}).watch_until > unix_milliseconds();
}

}  // namespace bulkhead::learn
