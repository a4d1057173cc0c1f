#pragma once

#include <set>
#include <string>
#include <vector>

#include "host/plan/compile.h"
#include "tools/learn/notes.h"

namespace bulkhead::learn {

struct Item {
  std::string key;    // Of the policy.
  std::string value;  // As it would be written there.
  std::string note;   // What the user should know; for a flagged item, why it is not proposed.
  bool operator==(const Item&) const = default;
};

struct Lesson {
  std::vector<Item> proposals;
  std::vector<Item> flagged;
};

// The hosts and ports that the journal shows were refused since then, and that a grant could allow.
Result<std::set<Want>> refused_hosts(const policy::Entry& entry, const Caller& caller, int64_t since);

// The fewest grants that cover the wants and that the entry lacks. A server chooses its wants, so nothing
// that would uncover a credential, a hidden or protected file, a socket or bulkhead's own files is proposed.
Result<Lesson> propose(const std::set<Want>& wants, const policy::Entry& entry, const Caller& caller,
                       const plan::Launch& launch);

void apply(const Item& proposal, policy::Entry& entry);

}  // namespace bulkhead::learn
