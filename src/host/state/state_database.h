#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host/state/state_settings.h"
#include "lib/postgres/postgres_connection.h"

namespace bulkhead::state {

// A part of the schema, with a version of its own: the number of its steps that have run. A step may have
// several statements. Once released, a step never changes; add another. Tables are named bulkhead_*.
struct Component {
  std::string name;
  std::vector<postgres::Sql> steps;
};

// What the database keeps, to recognise the key by.
Result<std::string> key_check_of(const std::string& key_file);

// Runs the steps that are missing, all or none, while other replicas wait. Fails with Fault::usage if the
// schema is newer than `component`, or if the database was first used with a key whose check differs.
Result<> migrate(postgres::Connection& database, const Component& component, std::string_view key_check);

// For a child that keeps `settings.connection`, and afterwards forks nothing but derive_key()'s reader. It
// makes the process undumpable, and does not connect yet. Each connect runs migrate(), and then `on_connect`.
// So an error with Fault::usage, from any statement, will not mend by waiting.
Result<postgres::Connection> open_database(const Settings& settings, Component component,
                                           std::function<Result<>(postgres::Connection&)> on_connect = {});

}  // namespace bulkhead::state
