#include "lib/postgres/postgres_connection.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <utility>

#include "lib/postgres/libpq.h"

namespace bulkhead::postgres {
namespace {

constexpr int kBinary = 1;

// libpq would take the rest of a password with a bare "@" or "/" for a host or a port, and print that.
bool has_plain_password(std::string_view url) {
  const size_t scheme = url.find("://");
  if (scheme == std::string_view::npos) return true;
  const std::string_view rest = url.substr(scheme + 3);
  const size_t user_end = rest.find_first_of("@/");
  if (user_end == std::string_view::npos) return true;
  const std::string_view after_user = rest.substr(user_end + 1);
  return !after_user.substr(0, after_user.find('?')).contains('@');
}

std::string first_line_of(const char* message) {
  const std::string_view all = message == nullptr ? "" : message;
  return visible(trim(all.substr(0, all.find('\n'))), 400);
}

// Connection trouble, a shutdown, or a primary that has become a standby.
bool ends_connection(std::string_view sql_state) {
  return sql_state.empty() || sql_state.starts_with("08") || sql_state.starts_with("57P") ||
         sql_state == "25006" || sql_state == "25P03";
}

}  // namespace

Connection::Connection(std::shared_ptr<const Libpq> libpq, Options options)
    : pq_(std::move(libpq)), options_(std::move(options)), connection_(nullptr, pq_->PQfinish) {}

Result<Connection> Connection::create(Options options) {
  auto libpq = TRY(Libpq::load());
  // libpq's own message would quote the URL.
  PQconninfoOption* parsed = libpq->PQconninfoParse(options.url.c_str(), nullptr);
  const bool is_valid = parsed != nullptr && has_plain_password(options.url);
  libpq->PQconninfoFree(parsed);
  if (!is_valid) {
    return fail_usage(
        "the database's URL is not valid: write postgresql://USER:PASSWORD@HOST:PORT/NAME, with only libpq's "
        "parameters after a ?, and percent-encode any @, / or % in the password");
  }
  return Connection(std::move(libpq), std::move(options));
}

Result<> Connection::connect() {
  if (!must_not_reconnect_) read_what_has_come();
  if (connection_) return {};
  if (must_not_reconnect_) return lose("the connection was lost");

  const auto seconds = std::to_string(std::chrono::ceil<std::chrono::seconds>(options_.limit).count());
  // The URL overrides what comes before it.
  const std::array<std::pair<const char*, const char*>, 9> settings = {
      {{"connect_timeout", seconds.c_str()},
       {"application_name", "bulkhead"},
       {"target_session_attrs", "read-write"},
       {"keepalives_idle", "10"},
       {"keepalives_interval", "5"},
       {"keepalives_count", "3"},
       {"dbname", options_.url.c_str()},
       {"client_encoding", "UTF8"},
       {nullptr, nullptr}}};
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : settings) {
    names.push_back(name);
    values.push_back(value);
  }
  connection_.reset(pq_->PQconnectdbParams(names.data(), values.data(), 1));
  if (pq_->PQstatus(connection_.get()) != CONNECTION_OK || pq_->PQsetnonblocking(connection_.get(), 1) != 0)
    return lose(first_line_of(pq_->PQerrorMessage(connection_.get())));
  pq_->PQsetNoticeProcessor(connection_.get(), [](void*, const char*) {}, nullptr);

  if (!options_.on_connect) return {};
  must_not_reconnect_ = true;
  Result<> prepared = options_.on_connect(*this);
  must_not_reconnect_ = false;
  if (!prepared) disconnect();
  return prepared;
}

// This notices a server that has gone meanwhile, before a statement is put at risk. Its last words and the
// end of the stream take a read each.
void Connection::read_what_has_come() {
  for (int reads = 0; connection_ && reads < 64; ++reads) {
    if (pollfd socket{fd(), POLLIN, 0}; ::poll(&socket, 1, 0) <= 0) return;
    if (pq_->PQconsumeInput(connection_.get()) == 0) disconnect();
  }
}

Result<Outcome> Connection::run(Sql statement, const std::vector<Parameter>& parameters) {
  TRY(connect());
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const Parameter& parameter : parameters) {
    types.push_back(parameter.type);
    values.push_back(parameter.bytes.data());
    lengths.push_back(static_cast<int>(parameter.bytes.size()));
  }
  const std::vector<int> formats(parameters.size(), kBinary);
  return finish_statement(
      pq_->PQsendQueryParams(connection_.get(), statement.text, static_cast<int>(parameters.size()),
                             types.data(), values.data(), lengths.data(), formats.data(), kBinary) == 1);
}

Result<> Connection::run_script(Sql statements) {
  TRY(connect());
  TRY(finish_statement(pq_->PQsendQuery(connection_.get(), statements.text) == 1));
  return {};
}

Result<> Connection::transaction(const std::function<Result<>()>& body) {
  TRY(run_script(
      "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'"));
  const bool was_pinned = std::exchange(must_not_reconnect_, true);
  Result<> done = body();
  // COMMIT would report success, and roll back.
  if (done && connection_ && pq_->PQtransactionStatus(connection_.get()) == PQTRANS_INERROR)
    done = fail("the database refused a statement of the transaction");
  if (done) {
    done = run_script("COMMIT");
  } else if (!run_script("ROLLBACK")) {
    disconnect();
  }
  must_not_reconnect_ = was_pinned;
  return done;
}

int Connection::fd() const { return connection_ ? pq_->PQsocket(connection_.get()) : -1; }

std::vector<Notification> Connection::take_notifications() {
  read_what_has_come();
  std::vector<Notification> taken;
  while (PGnotify* next = connection_ ? pq_->PQnotifies(connection_.get()) : nullptr) {
    taken.push_back({next->relname, next->extra});
    pq_->PQfreemem(next);
  }
  return taken;
}

Result<> Connection::wait_until_ready(int events, Deadline deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
  pollfd socket{fd(), static_cast<short>(events), 0};  // NOLINT(google-runtime-int)
  if (left.count() <= 0 || ::poll(&socket, 1, static_cast<int>(left.count())) == 0)
    return lose(fmt::format("it did not answer within {} ms", options_.limit.count()));
  if (pq_->PQconsumeInput(connection_.get()) == 0)
    return lose(first_line_of(pq_->PQerrorMessage(connection_.get())));
  return {};
}

Result<Outcome> Connection::finish_statement(bool was_sent) {
  const Deadline deadline = std::chrono::steady_clock::now() + options_.limit;
  int unsent = was_sent ? pq_->PQflush(connection_.get()) : -1;
  for (; unsent > 0; unsent = pq_->PQflush(connection_.get()))
    TRY(wait_until_ready(POLLIN | POLLOUT, deadline));
  if (unsent < 0) return lose(first_line_of(pq_->PQerrorMessage(connection_.get())));

  Result<Outcome> outcome;
  while (connection_) {
    while (pq_->PQisBusy(connection_.get()) != 0) TRY(wait_until_ready(POLLIN, deadline));
    const std::unique_ptr<PGresult, void (*)(PGresult*)> result(pq_->PQgetResult(connection_.get()),
                                                                pq_->PQclear);
    if (!result) break;
    if (outcome) outcome = outcome_of(result.get());
  }
  return outcome;
}

Result<Outcome> Connection::outcome_of(pg_result* result) {
  const ExecStatusType status = pq_->PQresultStatus(result);
  if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) {
    const std::string state = first_line_of(pq_->PQresultErrorField(result, PG_DIAG_SQLSTATE));
    const std::string cause = first_line_of(pq_->PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
    if (ends_connection(state)) return lose(cause.empty() ? "the connection was lost" : cause);
    return fail("the database refused a statement: {} (SQLSTATE {})", cause, state);
  }
  Outcome outcome{.affected = parse_integer(pq_->PQcmdTuples(result)).value_or(0)};
  for (int row = 0; row < pq_->PQntuples(result); ++row) {
    std::vector<std::optional<std::string>> columns(pq_->PQnfields(result));
    for (int at = 0; std::cmp_less(at, columns.size()); ++at) {
      if (pq_->PQgetisnull(result, row, at) == 0)
        columns[at].emplace(pq_->PQgetvalue(result, row, at), pq_->PQgetlength(result, row, at));
    }
    outcome.rows.emplace_back(std::move(columns));
  }
  return outcome;
}

Failure Connection::lose(std::string_view cause) {
  disconnect();
  return Failure(Error{fmt::format("cannot reach the database: {}", cause), ENOTCONN});
}

}  // namespace bulkhead::postgres
