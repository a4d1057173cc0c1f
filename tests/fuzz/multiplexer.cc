// A conversation at /mcp, one message to a line after "c" for the client, or "a" or "b" for a server.
// Whatever the multiplexer sends on must be JSON that has one reading, a request must reach only a server
// that the caller may use, and each line, taken as a name or a URI, must lead back to its own server.
#include "confined/multiplexer/multiplexer.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>

namespace {

using namespace bulkhead;
using namespace bulkhead::multiplexer;

void require(bool holds) {
  if (!holds) std::abort();
}

void check_names(const CombinedNames& names, std::string_view text) {
  std::map<std::string, std::string> kept;
  const ShortenedNames shortened{
      [&](const Owned& original, const std::string& name) { kept[name] = original.value; },
      [&](const std::string& name) { return std::optional(kept.at(name)); }};
  for (const std::string& server : names.servers()) {
    const Owned original{server, std::string(text)};
    const std::string name = names.name(original, shortened);
    require(name.size() <= CombinedNames::kLongestName);
    require(names.find_name(name, shortened) == original);
    require(names.find_uri(names.uri(original)) == original);
    require(names.find_id(names.id(original)) == original);
  }
}

void check_actions(const Actions& actions) {
  for (const Action& action : actions) {
    require(action.server != "a__b");
    // Wrapping can take a value past the limit on nesting.
    const bool shallow = std::ranges::count(action.json, '[') + std::ranges::count(action.json, '{') < 200;
    if (shallow && action.kind != Action::Kind::cancel)
      require(json::Document::parse(action.json).has_value());
  }
}

void converse(const CombinedNames& names, mcp::Era era, const std::vector<std::string_view>& lines) {
  const Renaming renaming(names, {[](const Owned&, const std::string&) {},
                                  [](const std::string& name) { return std::optional(name); }});
  const multiplexer::Caller caller{
      {"a", "b"}, {"a"}, [](const std::string&, mcp::MethodInfo, const std::string&) { return true; }};
  int64_t next_id = 1;
  Multiplexer multiplexer(renaming, {era, std::chrono::seconds(3)}, [&] { return next_id++; });
  for (const std::string_view line : lines) {
    const auto message = mcp::Message::parse(std::string(line.substr(line.empty() ? 0 : 1)));
    if (!message) {
      check_actions(multiplexer.advance(std::chrono::seconds(line.size())));
    } else if (line.front() != 'c') {
      check_actions(multiplexer.from_server(line.front() == 'a' ? "a" : "b", *message));
    } else if (!message->is_request()) {
      check_actions(multiplexer.cancel(message->params()["requestId"].integer().value_or(0)));
    } else if (const auto subject = renaming.subject_of(*message); subject && subject->server != "a__b") {
      const auto request = mcp::Message::parse(mcp::with_id(*message, std::to_string(next_id++)));
      check_actions(multiplexer.from_client(*request, subject->server, caller));
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const CombinedNames names({"a", "b", "a__b"});
  const auto lines = split({reinterpret_cast<const char*>(data), size}, '\n');
  for (const std::string_view line : lines) check_names(names, line);
  for (const mcp::Era era : {mcp::Era::legacy, mcp::Era::modern}) converse(names, era, lines);
  return 0;
}
