#include "host/state/state_database.h"

#include <sys/prctl.h>

#include <chrono>
#include <utility>

#include "host/state/state_key.h"
#include "lib/base/hash.h"

namespace bulkhead::state {
namespace {

using postgres::Connection;

// Building an index on a large table takes longer than an ordinary statement may.
constexpr auto kMigrationLimit = std::chrono::minutes(2);

// How many of the component's steps have run. Every component's row must have this key's check.
Result<size_t> checked_version(Connection& database, const Component& component, std::string_view key_check) {
  const auto table = TRY(database.run("SELECT 1 WHERE to_regclass('bulkhead_schema') IS NOT NULL"));
  if (table.rows.empty()) return 0;
  const auto parts = TRY(database.run("SELECT component, version, key_check FROM bulkhead_schema"));
  size_t version = 0;
  for (const postgres::Row& row : parts.rows) {
    if (!equal_in_constant_time(row.bytes(2), key_check)) {
      return fail_usage(
          "the state's key is not the one that this database was set up with; give every replica and "
          "command the same key file");
    }
    if (row.bytes(0) == component.name) version = static_cast<size_t>(row.integer(1));
  }
  if (version > component.steps.size()) {
    return fail_usage(
        "the database's schema for {} has version {}, and this bulkhead knows {}; upgrade bulkhead",
        component.name, version, component.steps.size());
  }
  return version;
}

Result<> run_missing_steps(Connection& database, const Component& component, std::string_view key_check) {
  // The number is "bulkhead" in ASCII.
  TRY(database.run("SELECT pg_advisory_xact_lock(7094695996560859492)"));
  TRY(
      database.run_script("CREATE TABLE IF NOT EXISTS bulkhead_schema "
                          "(component text PRIMARY KEY, version bigint NOT NULL, key_check bytea NOT NULL)"));
  // Another replica may have run them while this one waited for the lock.
  for (size_t step = TRY(checked_version(database, component, key_check)); step < component.steps.size();
       ++step)
    TRY(database.run_script(component.steps[step]));
  TRY(database.run(
      "INSERT INTO bulkhead_schema VALUES ($1, $2, $3) ON CONFLICT (component) DO UPDATE SET version = $2",
      {postgres::text(component.name), postgres::bigint(std::ssize(component.steps)),
       postgres::bytea(key_check)}));
  return {};
}

}  // namespace

Result<std::string> key_check_of(const std::string& key_file) { return derive_key(key_file, "key check"); }

Result<> migrate(Connection& database, const Component& component, std::string_view key_check) {
  if (TRY(checked_version(database, component, key_check)) == component.steps.size()) return {};
  const auto usual_limit = database.limit();
  database.set_limit(kMigrationLimit);
  const Result<> done =
      database.transaction([&] { return run_missing_steps(database, component, key_check); });
  database.set_limit(usual_limit);
  if (done || postgres::is_unreachable(done.error()) || done.error().fault == Fault::usage) return done;
  return fail_usage("cannot set up the tables for {}: {}; the database's user must be able to create them",
                    component.name, done.error().message);
}

Result<Connection> open_database(const Settings& settings, Component component,
                                 std::function<Result<>(Connection&)> on_connect) {
  if (::prctl(PR_SET_DUMPABLE, 0) != 0) return fail_errno("protect the database's password");
  std::string key_check = TRY(key_check_of(settings.key_file));
  auto prepare = [component = std::move(component), key_check = std::move(key_check),
                  on_connect = std::move(on_connect)](Connection& database) -> Result<> {
    TRY(migrate(database, component, key_check));
    return on_connect ? on_connect(database) : Result<>();
  };
  std::string url = TRY(reveal_connection(settings));
  return Connection::create({.url = std::move(url), .on_connect = std::move(prepare)});
}

}  // namespace bulkhead::state
