#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/state/state_database.h"
#include "host/state/state_key.h"
#include "lib/store/document_link.h"

namespace bulkhead::state {

Component document_schema();
inline constexpr std::string_view kDocumentPurpose = "documents";  // For derive_key().

// A random number that each write replaces, so that a restored backup counts as a change too.
using Revision = int64_t;
using Revisions = std::map<std::string, Revision>;  // By name. Zero if there is no such document.

// A document's lock is a lease in its row: it outlasts a lost connection, and lapses when its replica dies.
inline constexpr std::chrono::seconds kLeaseTime{12};
inline constexpr std::chrono::seconds kRecent{30};

// The statements behind the shared documents. Whatever they store is sealed.
class DocumentTable {
 public:
  struct Stored {
    std::optional<std::string> sealed;
    Revision revision = 0;
  };

  DocumentTable(postgres::Connection& database, Sealer sealer)
      : database_(database), sealer_(std::move(sealer)) {}

  Result<Stored> read(const std::string& name);
  Result<store::Content> open(const std::string& name, const Stored& stored) const;
  Result<Strings> list(const store::List& request);

  // `holder` is a new random number. Empty while another has the lease.
  Result<std::optional<Stored>> try_lock(const std::string& name, Revision holder);
  Result<> renew(const Strings& names, const std::vector<Revision>& holders);
  Result<> release(const std::string& name, Revision holder);
  // Also releases it, and makes `holder` the revision. Fails if another has had the lease since. May be
  // repeated after a lost connection.
  Result<> write(const std::string& name, Revision holder, const store::Content& content);

  static Result<> listen(postgres::Connection& database);
  Revisions take_announced();
  Result<Revisions> changed_recently();
  Result<Revisions> revisions_of(const Strings& names);

  Result<> tidy();

  // Seals every document with another key. For use in a transaction, while no replica runs.
  Result<size_t> reseal(const Sealer& other);

 private:
  postgres::Connection& database_;
  Sealer sealer_;
};

}  // namespace bulkhead::state
