#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "lib/base/result.h"
#include "lib/postgres/sql_values.h"

struct pg_conn;
struct pg_result;

namespace bulkhead::postgres {

struct Libpq;

// The server could not be reached, or was lost. A statement that had been sent may have run, or may still.
// Any other error means that the server refused the statement, and that it had no effect.
inline bool is_unreachable(const Error& error) { return error.code == ENOTCONN; }

struct Notification {
  std::string channel;
  std::string payload;
};

// One blocking connection, for one thread. It connects on first use, and again on the next use after it was
// lost; it never repeats a statement. No error holds the URL or its password.
//
// Statements are unnamed and leave nothing in the session, so a pooler such as PgBouncer may stand between.
class Connection {
 public:
  struct Options {
    std::string url;
    // For each statement, also when the server is frozen. Connecting may take as long for each host.
    std::chrono::milliseconds limit = std::chrono::seconds(5);
    // Runs after each connect, before anything else: the place for LISTEN. An error ends the connection.
    std::function<Result<>(Connection&)> on_connect;
  };

  // Loads libpq and checks the URL, but does not connect.
  static Result<Connection> create(Options options);

  Result<> connect();  // Unless connected.
  void disconnect() { connection_.reset(); }
  void set_limit(std::chrono::milliseconds limit) { options_.limit = limit; }
  std::chrono::milliseconds limit() const { return options_.limit; }

  Result<Outcome> run(Sql statement, const std::vector<Parameter>& parameters = {});
  Result<> run_script(Sql statements);  // Several, separated by semicolons.

  // Commits if `body` succeeds, and otherwise rolls back. Within it, a lost connection stays lost. The server
  // ends a transaction whose client falls silent, so a frozen client holds no lock for long.
  Result<> transaction(const std::function<Result<>()>& body);

  // Readable when a notification has come or the connection is lost; negative while there is none. Any call
  // may close or replace it, so ask again before each poll(), and hand an event loop a duplicate.
  int fd() const;
  // Never waits, and never connects. They also arrive during run(), so take them before each poll().
  std::vector<Notification> take_notifications();

 private:
  using Deadline = std::chrono::steady_clock::time_point;

  Connection(std::shared_ptr<const Libpq> libpq, Options options);

  void read_what_has_come();
  Result<> wait_until_ready(int events, Deadline deadline);
  Result<Outcome> finish_statement(bool was_sent);
  Result<Outcome> outcome_of(pg_result* result);
  Failure lose(std::string_view cause);

  std::shared_ptr<const Libpq> pq_;
  Options options_;
  std::unique_ptr<pg_conn, void (*)(pg_conn*)> connection_;
  bool must_not_reconnect_ = false;
};

}  // namespace bulkhead::postgres
