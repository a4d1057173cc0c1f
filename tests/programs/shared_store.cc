// Uses the shared state as bulkhead's own processes do, for tests/e2e/state-store.test.js.
// Usage, with BULKHEAD_STATE and BULKHEAD_STATE_KEY_FILE set: shared_store COMMAND ARGUMENT
#include <cstdio>
#include <iostream>
#include <string>

#include "host/state/document_process.h"
#include "host/state/state_database.h"
#include "lib/store/stored.h"

namespace {

using namespace bulkhead;

void print_line(std::string_view line) {
  fmt::print("{}\n", line);
  std::fflush(stdout);
}

Result<> add_one(const store::File& file, bool pauses) {
  return store::update(file, [&](JsonObject& object) -> Result<> {
    if (pauses) print_line("holding");
    if (std::string line; pauses) std::getline(std::cin, line);
    object["count"] = integer_member(object, "count") + 1;
    return {};
  });
}

Result<std::string> obey(const std::string& verb, const store::File& file) {
  if (verb == "stamp") return file.path;
  if (verb == "read") return std::to_string(integer_member(TRY(store::read(file)), "count"));
  if (verb == "list") return join(TRY(store::list(file)), ",");
  TRY(verb == "remove" ? store::remove(file) : add_one(file, verb == "hold"));
  return "done";
}

// Answers each line, "VERB NAME", with one line.
Result<> obey_lines(const Folders& folders) {
  for (std::string verb, name; std::cin >> verb >> name && std::cin.ignore();) {
    const auto outcome = obey(verb, store::shareable(folders, name, {}));
    print_line(outcome ? *outcome : "error: " + outcome.error().message);
  }
  return {};
}

// As a release that knows the first `count` steps.
Result<> migrate(const state::Settings& settings, int64_t count) {
  state::Component notes{
      "notes",
      {"CREATE TABLE bulkhead_notes (note text); INSERT INTO bulkhead_notes VALUES ('a')",
       "ALTER TABLE bulkhead_notes ADD size int; UPDATE bulkhead_notes SET size = length(note)",
       "DELETE FROM bulkhead_notes; SELECT 1 / 0"}};
  notes.steps.erase(notes.steps.begin() + count, notes.steps.end());
  return TRY(state::open_database(settings, notes)).connect();
}

// "replica": as a supervisor, whose folder it prints. "client FOLDER": as one of its monitors.
Result<> run(const Strings& words, const Environment& environment) {
  if (words.at(0) == "client") return obey_lines({.shared = words.at(1)});
  const state::Settings settings = TRY(state::take_settings({}, environment)).value();
  if (words.at(0) == "migrate") return migrate(settings, parse_integer(words.at(1)).value());
  const auto documents = TRY(state::DocumentProcess::start(settings, TRY(find_folders(environment))));
  print_line(documents->folder());
  return obey_lines({.shared = documents->folder()});
}

}  // namespace

int main(int count, char** words, char** variables) {
  const auto outcome = run({words + 1, words + count}, Environment(variables));
  if (!outcome) say_line(outcome.error().message);
  return outcome ? 0 : static_cast<int>(outcome.error().fault);
}
