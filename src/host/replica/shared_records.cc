#include "host/replica/shared_records.h"

#include <algorithm>
#include <ctime>
#include <optional>
#include <utility>
#include <vector>

#include "host/replica/replica_lease.h"
#include "host/sessions/session_file.h"
#include "host/state/state_database.h"
#include "host/state/state_key.h"
#include "lib/base/hash.h"
#include "lib/ipc/channel.h"

namespace bulkhead::serve {
namespace {

using messages::BatchOutcome;
using messages::RecordBatch;
using messages::UserPlace;

constexpr size_t kFramingOfRecord = 24;  // At most, in a message.
constexpr int64_t kSweptAtOnce = 20000;
constexpr auto kSweepInterval = std::chrono::seconds(30);
constexpr int64_t kClockMargin =
    600;  // One replica whose clock is ahead must not erase others' records early.

state::Component records_schema() {
  return {"records", {R"(
    CREATE TABLE bulkhead_replicas (
      id bytea PRIMARY KEY, address text NOT NULL, turn bigint NOT NULL, expires timestamptz NOT NULL);
    CREATE TABLE bulkhead_placements (
      owner bytea PRIMARY KEY, replica bytea NOT NULL REFERENCES bulkhead_replicas ON DELETE CASCADE);
    CREATE INDEX ON bulkhead_placements (replica);
    CREATE TABLE bulkhead_records (
      owner bytea, name bytea, sealed bytea NOT NULL, expires bigint NOT NULL, PRIMARY KEY (owner, name));
    CREATE INDEX ON bulkhead_records (expires);
    ALTER TABLE bulkhead_records ALTER sealed SET STORAGE EXTERNAL)"}};
}

// What is sealed: the key's length in two bytes, the lower first, then the key and the value.
std::string packed(const messages::UserRecord& record) {
  const size_t size = record.key.size();
  return std::string{static_cast<char>(size % 256), static_cast<char>(size / 256)} + record.key +
         record.value;
}

std::optional<messages::UserRecord> unpacked(std::string_view bytes, int64_t expires) {
  if (bytes.size() < 2) return std::nullopt;
  const size_t size = static_cast<uint8_t>(bytes[0]) + (size_t{256} * static_cast<uint8_t>(bytes[1]));
  if (size > bytes.size() - 2) return std::nullopt;
  return messages::UserRecord{std::string(bytes.substr(2, size)), std::string(bytes.substr(2 + size)),
                              expires};
}

class SharedRecords : public RecordStore {
 public:
  struct Keys {
    std::string names;
    std::string values;
  };

  SharedRecords(postgres::Connection database, const Keys& keys, const Caller& caller, std::string address,
                std::chrono::seconds lease)
      : database_(std::move(database)),
        names_(keys.names),
        sealer_(keys.values),
        caller_(caller),
        lease_(database_, std::move(address), lease) {}

  Result<BatchOutcome> run(const RecordBatch& batch) override {
    auto outcome = run_parts(batch);
    if (!outcome) lease_.note_failure();
    return outcome;
  }

 private:
  Result<BatchOutcome> run_parts(const RecordBatch& batch) {
    BatchOutcome outcome;
    // A statement would connect again by itself, and the loss would go unnoticed.
    database_.take_notifications();
    if (database_.fd() < 0 && !lease_.is_in_doubt()) lease_.note_failure();
    if ((batch.renews_lease || lease_.is_in_doubt()) && !TRY(lease_.renew()))
      return BatchOutcome{.evicted = true};
    if (batch.renews_lease) outcome.other_replicas = TRY(lease_.other_replicas());
    TRY(write(batch.changes));
    if (!batch.releases.empty()) TRY(release(batch.releases));
    if (!batch.claims.empty()) outcome.places = TRY(claim(batch));
    if (batch.leaves) TRY(lease_.leave());
    if (batch.renews_lease && Clock::now() >= next_sweep_) TRY(remove_expired());
    return outcome;
  }

  std::string owner_of(const std::string& user) const { return names_.sign("user ", user).substr(0, 16); }
  std::string flow_session_of(const std::string& user) const {
    return flow::session_id(caller_, flow::session_name_of(user));
  }

  // One statement, and so one commit, for all users.
  Result<> write(const std::vector<messages::UserChanges>& all) {
    Strings owners;
    Strings names;
    Strings values;
    std::vector<int64_t> expiries;
    for (const auto& [user, records] : all) {
      const std::string owner = owner_of(user);
      for (const messages::UserRecord& record : records) {
        owners.push_back(owner);
        names.push_back(names_.sign(owner, record.key).substr(0, 16));
        values.push_back(record.expires == 0 ? "" : TRY(sealer_.seal(owner + names.back(), packed(record))));
        expiries.push_back(record.expires);
      }
    }
    if (owners.empty()) return {};
    const auto written = TRY(database_.run(
        R"(WITH lease AS (SELECT id FROM bulkhead_replicas WHERE id = $1 AND turn = $2 FOR SHARE),
           changes AS (
             SELECT * FROM unnest($3, $4, $5, $6) AS c (owner, name, sealed, expires)
             WHERE (SELECT replica FROM bulkhead_placements p WHERE p.owner = c.owner) = (SELECT id FROM lease)),
           erased AS (
             DELETE FROM bulkhead_records r USING changes c
             WHERE c.expires = 0 AND r.owner = c.owner AND r.name = c.name),
           kept AS (
             INSERT INTO bulkhead_records SELECT * FROM changes WHERE expires <> 0
             ON CONFLICT (owner, name) DO UPDATE SET sealed = excluded.sealed, expires = excluded.expires)
           SELECT count(*) FROM changes)",
        {lease_.id(), lease_.turn(), postgres::bytea_array(owners), postgres::bytea_array(names),
         postgres::bytea_array(values), postgres::bigint_array(expiries)}));
    const auto expected =
        std::ranges::count_if(owners, [&](const std::string& owner) { return lease_.has(owner); });
    if (written.rows.empty() || written.rows[0].integer(0) < expected)
      return fail("the database no longer places a user on this replica");
    return {};
  }

  Result<> release(const Strings& users) {
    Strings owners;
    for (const std::string& user : users) {
      owners.push_back(owner_of(user));
      if (lease_.has(owners.back())) flow::remove_session(caller_, flow_session_of(user));
    }
    return lease_.release(owners);
  }

  Result<std::vector<UserPlace>> claim(const RecordBatch& batch) {
    Strings owners;
    for (const std::string& user : batch.claims) owners.push_back(owner_of(user));
    const auto placements = TRY(lease_.place(owners, batch.takes_users));
    std::vector<UserPlace> places;
    size_t bytes = 0;
    for (size_t at = 0; at < owners.size() && bytes <= kFullOutcome; ++at) {
      const std::string& user = batch.claims[at];
      const auto found = std::ranges::find(placements, owners[at], &ReplicaLease::Placement::user);
      if (found == placements.end()) {
        // One that was to be taken has just been released by another replica. The front asks again.
        if (!batch.takes_users) places.push_back({user, UserPlace::Kind::nowhere});
      } else if (!found->is_here) {
        places.push_back({user, UserPlace::Kind::elsewhere, found->address});
      } else {
        places.push_back(TRY(load(user, owners[at])));
        for (const messages::UserRecord& record : places.back().records)
          bytes += record.key.size() + record.value.size() + kFramingOfRecord;
      }
    }
    return places;
  }

  Result<UserPlace> load(const std::string& user, const std::string& owner) {
    const auto stored = TRY(
        database_.run("SELECT name, sealed, expires FROM bulkhead_records WHERE owner = $1 AND expires >= $2",
                      {postgres::bytea(owner), postgres::bigint(std::time(nullptr))}));
    const auto unreadable = [&](std::string_view why) {
      return UserPlace{user, UserPlace::Kind::unreadable,
                       fmt::format("{}. To end this user's sessions and forget their flow state: "
                                   "DELETE FROM bulkhead_records WHERE owner = '\\x{}'",
                                   why, to_hex(owner))};
    };
    UserPlace place{user, UserPlace::Kind::here};
    size_t bytes = 0;
    for (const postgres::Row& row : stored.rows) {
      const auto opened = sealer_.open(owner + std::string(row.bytes(0)), row.bytes(1));
      auto record = unpacked(opened.value_or(""), row.integer(2));
      if (!record) return unreadable("a record was changed in the database");
      // An outcome that cannot be sent would end the replica, and then the next.
      bytes += row.bytes(1).size();
      if (bytes > ipc::Channel::kLargestMessage - (2 * kFullOutcome))
        return unreadable("the records are too large");
      place.records.push_back(*std::move(record));
    }
    auto file = flow::replace_session(caller_, flow_session_of(user));
    if (!file) return UserPlace{user, UserPlace::Kind::unreadable, file.error().message};
    place.flow_file = *std::move(file);
    return place;
  }

  Result<> remove_expired() {
    const auto removed = TRY(
        database_.run("DELETE FROM bulkhead_records WHERE ctid = ANY(ARRAY(SELECT ctid FROM bulkhead_records "
                      "WHERE expires < $1 LIMIT $2 FOR UPDATE SKIP LOCKED))",
                      {postgres::bigint(std::time(nullptr) - kClockMargin), postgres::bigint(kSweptAtOnce)}));
    if (removed.affected < kSweptAtOnce) next_sweep_ = Clock::now() + kSweepInterval;
    return {};
  }

  postgres::Connection database_;
  Hmac names_;
  state::Sealer sealer_;
  const Caller& caller_;
  ReplicaLease lease_;
  Clock::time_point next_sweep_;
};

}  // namespace

Result<std::unique_ptr<RecordStore>> open_shared_records(const state::Settings& settings,
                                                         const Caller& caller, std::string address,
                                                         std::chrono::seconds lease) {
  SharedRecords::Keys keys;
  keys.names = TRY(state::derive_key(settings.key_file, "record names"));
  keys.values = TRY(state::derive_key(settings.key_file, "records"));
  postgres::Connection database = TRY(state::open_database(settings, records_schema()));
  return std::make_unique<SharedRecords>(std::move(database), keys, caller, std::move(address), lease);
}

}  // namespace bulkhead::serve
