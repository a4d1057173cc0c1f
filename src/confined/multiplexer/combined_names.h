#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/text.h"

namespace bulkhead::multiplexer {

// Something of one entry's, as that entry's server knows it.
struct Owned {
  std::string server;
  std::string value;

  bool operator==(const Owned&) const = default;
};

// A shortened name does not hold the original, so the two are kept for as long as a client may use it.
struct ShortenedNames {
  std::function<void(const Owned& original, const std::string& name)> remember;
  std::function<std::optional<std::string>(const std::string& name)> recall;
};

// What the entries' tools, prompts, resources and ids are called at /mcp. Each name begins with its entry's
// prefix, which no server chooses, and depends on nothing but the entry's name and the original. So no server
// can take another's name, and adding an entry renames nothing.
class CombinedNames {
 public:
  static constexpr size_t kLongestName = 64;

  explicit CombinedNames(const Strings& servers);

  const Strings& servers() const { return servers_; }
  const std::string& prefix(const std::string& server) const { return entries_.at(server).prefix; }

  // PREFIX__NAME, for a tool or a prompt. If model APIs would refuse that for its length or its characters,
  // it is shortened, and ends in a digest.
  std::string name(const Owned& original, const ShortenedNames& shortened) const;
  std::optional<Owned> find_name(const std::string& name, const ShortenedNames& shortened) const;

  // PREFIX__ID, for what has no such limits.
  std::string id(const Owned& original) const;
  std::optional<Owned> find_id(std::string_view id) const;

  // bulkhead://ENTRY/URI, or ui://ENTRY/REST for an MCP App, which must keep its scheme. The original is not
  // encoded, so a template still expands to a URI that leads back.
  std::string uri(const Owned& original) const;
  std::optional<Owned> find_uri(std::string_view uri) const;

 private:
  struct Entry {
    std::string prefix;
    std::string host;  // In lower case, since some clients make it so.
  };

  Strings servers_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string, std::less<>> by_prefix_;
  std::map<std::string, std::string, std::less<>> by_host_;
};

}  // namespace bulkhead::multiplexer
