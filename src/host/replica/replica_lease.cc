#include "host/replica/replica_lease.h"

#include <algorithm>
#include <utility>

#include "lib/base/hash.h"

namespace bulkhead::serve {

using postgres::bigint;
using postgres::bytea_array;

ReplicaLease::ReplicaLease(postgres::Connection& database, std::string address, std::chrono::seconds length)
    : database_(database), address_(std::move(address)), length_(length), id_(random_bytes(16)) {}

void ReplicaLease::note_failure() {
  ++turn_;
  is_in_doubt_ = true;
  // The others may have been cut off too, and need time to renew.
  evicts_from_ = Clock::now() + length_;
}

// A database that has gone over to a standby, or to a backup, may have lost some.
Result<bool> ReplicaLease::has_all_placements() {
  const auto found =
      TRY(database_.run("SELECT count(*) FROM bulkhead_placements WHERE replica = $1 AND owner = ANY($2)",
                        {id(), bytea_array({users_.begin(), users_.end()})}));
  return !found.rows.empty() && std::cmp_equal(found.rows[0].integer(0), users_.size());
}

Result<bool> ReplicaLease::renew() {
  if (has_left_) return true;
  if (!has_row_) {
    TRY(
        database_.run("INSERT INTO bulkhead_replicas VALUES ($1, $2, 0, now() + $3 * interval '1 second') "
                      "ON CONFLICT DO NOTHING",
                      {id(), postgres::text(address_), bigint(length_.count())}));
    has_row_ = true;
  }
  const auto renewed =
      TRY(database_.run("UPDATE bulkhead_replicas SET turn = $2, expires = now() + $3 * interval '1 second' "
                        "WHERE id = $1 AND turn <= $2",
                        {id(), turn(), bigint(length_.count())}));
  if (renewed.affected == 1 && (!is_in_doubt_ || TRY(has_all_placements()))) {
    is_in_doubt_ = false;
    return true;
  }
  // If the row is still there, it lapses like that of a replica that has died.
  id_ = random_bytes(16);
  has_row_ = false;
  is_in_doubt_ = true;
  users_.clear();
  return false;
}

Result<Strings> ReplicaLease::other_replicas() {
  const auto others = TRY(database_.run(
      "SELECT address, expires < now() FROM bulkhead_replicas WHERE id <> $1 ORDER BY address", {id()}));
  const auto has_lapsed = [](const postgres::Row& row) { return row.boolean(1); };
  if (Clock::now() >= evicts_from_ && std::ranges::any_of(others.rows, has_lapsed)) {
    TRY(database_.run(
        "DELETE FROM bulkhead_replicas WHERE id IN (SELECT id FROM bulkhead_replicas WHERE expires < now() "
        "AND pg_postmaster_start_time() < now() - $1 * interval '1 second' FOR UPDATE SKIP LOCKED)",
        {bigint(length_.count())}));
  }
  Strings addresses;
  for (const postgres::Row& row : others.rows) addresses.emplace_back(row.bytes(0));
  return addresses;
}

Result<> ReplicaLease::leave() {
  has_left_ = true;
  TRY(database_.run("DELETE FROM bulkhead_replicas WHERE id = $1", {id()}));
  return {};
}

Result<std::vector<ReplicaLease::Placement>> ReplicaLease::place(Strings users, bool takes) {
  std::ranges::sort(users);  // Replicas that claim the same users then cannot deadlock.
  if (takes) {
    TRY(
        database_.run("INSERT INTO bulkhead_placements SELECT owner, id FROM unnest($3) AS owner, "
                      "(SELECT id FROM bulkhead_replicas WHERE id = $1 AND turn = $2 FOR SHARE) AS lease "
                      "ON CONFLICT DO NOTHING",
                      {id(), turn(), bytea_array(users)}));
  }
  const auto found = TRY(database_.run(
      "SELECT owner, id = $1, address FROM bulkhead_placements JOIN bulkhead_replicas ON id = replica "
      "WHERE owner = ANY($2)",
      {id(), bytea_array(users)}));
  std::vector<Placement> placements;
  for (const postgres::Row& row : found.rows) {
    placements.push_back({std::string(row.bytes(0)), row.boolean(1), std::string(row.bytes(2))});
    if (row.boolean(1)) users_.emplace(row.bytes(0));
  }
  return placements;
}

Result<> ReplicaLease::release(const Strings& users) {
  for (const std::string& user : users) users_.erase(user);
  TRY(
      database_.run("DELETE FROM bulkhead_placements WHERE owner = ANY($3) "
                    "AND replica = (SELECT id FROM bulkhead_replicas WHERE id = $1 AND turn = $2 FOR SHARE)",
                    {id(), turn(), bytea_array(users)}));
  return {};
}

}  // namespace bulkhead::serve
