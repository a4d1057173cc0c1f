#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "model/messages/inquiry.h"

// All that the console's confined HTTP process asks of the console. Each request is answered with a
// Result<Reply>. A Reply that is a string is the JSON text of a response's body, as
// confined/console/web/types.d.ts describes it.
namespace bulkhead::messages {

// The only request that may come with a wrong token.
struct CheckToken {
  using Reply = bool;
};

struct GetOverview {
  using Reply = std::string;
};

struct ListWaiting {
  using Reply = std::string;
};

struct AnswerWaiting {
  using Reply = std::string;  // What still waits.
  std::string id;
  std::optional<Scope> accept_for;  // Empty refuses.
};

// The page never words a grant. It names a journal record, and the console judges what that record asks for.
struct DescribeOffer {
  using Reply = std::string;
  std::string record;  // Its cursor.
};

struct AcceptOffer {
  using Reply = std::string;
  std::string record;
  std::string shown;  // The digest that DescribeOffer gave.
};

struct RemoveGrant {
  using Reply = std::string;
  std::string id;  // As the overview gave it.
};

// An empty field matches anything.
struct RecordQuery {
  std::string server;
  Strings kinds;
  Strings verdicts;
  Strings words;  // A record must hold each.
};

struct ReadJournal {
  using Reply = std::string;
  static constexpr uint32_t kLargestPage = 5000;

  RecordQuery query;
  uint32_t limit = 1;
  std::string before;  // A record's cursor, or empty for the newest.

  bool within_bounds() const { return limit >= 1 && limit <= kLargestPage; }
};

struct FollowJournal {
  using Reply = Fd;  // A socket that yields a line of JSON for each batch of new records, until it is closed.
  RecordQuery query;
};

struct ListChanges {
  using Reply = std::string;
  static constexpr uint32_t kLargestPage = 1000;

  std::string id;  // Empty for all.
  uint32_t limit = 1;

  bool within_bounds() const { return limit >= 1 && limit <= kLargestPage; }
};

struct ListChangedFiles {
  using Reply = std::string;
  std::string id;
  uint32_t skipped = 0;

  bool within_bounds() const { return !id.empty(); }
};

// The page names only a change, never a path. An empty ID would mean the latest, whichever that is by now.
struct PlanUndo {
  using Reply = std::string;
  std::string id;

  bool within_bounds() const { return !id.empty(); }
};

struct ApplyUndo {
  using Reply = std::string;
  std::string id;
  std::string shown;  // The digest that PlanUndo gave.
  bool overwrites_conflicts = false;

  bool within_bounds() const { return !id.empty(); }
};

struct ConsoleRequest {
  // Above what the largest HTTP request that the console takes can become.
  static constexpr size_t kLargestEncoding = 128 << 10;

  // As the HTTP client sent it. The HTTP process is never told the real one, so it has no authority of its
  // own.
  std::string token;
  std::variant<CheckToken, GetOverview, ListWaiting, AnswerWaiting, ReadJournal, FollowJournal, DescribeOffer,
               AcceptOffer, RemoveGrant, ListChanges, ListChangedFiles, PlanUndo, ApplyUndo>
      action;
};

}  // namespace bulkhead::messages
