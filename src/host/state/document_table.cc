#include "host/state/document_table.h"

namespace bulkhead::state {
namespace {

using postgres::bigint;
using postgres::bytea;
using postgres::text;

DocumentTable::Stored stored_in(const postgres::Row& row) {
  if (row.is_null(0)) return {.revision = row.integer(1)};
  return {std::string(row.bytes(0)), row.integer(1)};
}

Revisions revisions_in(const postgres::Outcome& outcome) {
  Revisions revisions;
  for (const postgres::Row& row : outcome.rows) revisions.emplace(row.bytes(0), row.integer(1));
  return revisions;
}

}  // namespace

// A row with nothing sealed is a document that was removed, or is locked and not yet written.
Component document_schema() {
  return {"documents", {R"(CREATE TABLE bulkhead_documents (
                name text COLLATE "C" PRIMARY KEY,
                sealed bytea,
                revision bigint NOT NULL DEFAULT 0,
                changed timestamptz NOT NULL DEFAULT now(),
                holder bigint NOT NULL DEFAULT 0,
                held_until timestamptz);
              CREATE INDEX ON bulkhead_documents (changed))"}};
}

Result<DocumentTable::Stored> DocumentTable::read(const std::string& name) {
  const auto found =
      TRY(database_.run("SELECT sealed, revision FROM bulkhead_documents WHERE name = $1", {text(name)}));
  return found.rows.empty() ? Stored() : stored_in(found.rows.front());
}

Result<store::Content> DocumentTable::open(const std::string& name, const Stored& stored) const {
  if (!stored.sealed) return std::nullopt;
  store::Content content = sealer_.open(name, *stored.sealed);
  if (content) return content;
  return fail(
      "the shared document {} is damaged, or was not written by bulkhead with this key; restore its row in "
      "bulkhead_documents from a backup, or delete it to start anew",
      visible(name));
}

Result<Strings> DocumentTable::list(const store::List& request) {
  const auto found = TRY(database_.run(
      "SELECT name FROM bulkhead_documents WHERE name >= $1 AND name < $2 AND sealed IS NOT NULL "
      "AND ($3 = 0 OR changed > now() - $3 * interval '1 second') ORDER BY name",
      {text(request.prefix), text(request.prefix + "\U0010FFFF"), bigint(request.changed_within_seconds)}));
  Strings names;
  for (const postgres::Row& row : found.rows) names.emplace_back(row.bytes(0));
  return names;
}

Result<std::optional<DocumentTable::Stored>> DocumentTable::try_lock(const std::string& name,
                                                                     Revision holder) {
  const auto locked =
      TRY(database_.run("INSERT INTO bulkhead_documents AS d (name, holder, held_until) "
                        "VALUES ($1, $2, now() + $3 * interval '1 second') "
                        "ON CONFLICT (name) DO UPDATE SET holder = $2, held_until = excluded.held_until "
                        "WHERE d.held_until IS NULL OR d.held_until < now() RETURNING sealed, revision",
                        {text(name), bigint(holder), bigint(kLeaseTime.count())}));
  if (locked.rows.empty()) return std::nullopt;
  return stored_in(locked.rows.front());
}

Result<> DocumentTable::renew(const Strings& names, const std::vector<Revision>& holders) {
  TRY(database_.run(
      "UPDATE bulkhead_documents SET held_until = now() + $3 * interval '1 second' "
      "WHERE name = ANY($1) AND holder = ANY($2) AND held_until IS NOT NULL",
      {postgres::text_array(names), postgres::bigint_array(holders), bigint(kLeaseTime.count())}));
  return {};
}

Result<> DocumentTable::release(const std::string& name, Revision holder) {
  TRY(database_.run("UPDATE bulkhead_documents SET held_until = NULL WHERE name = $1 AND holder = $2",
                    {text(name), bigint(holder)}));
  return {};
}

Result<> DocumentTable::write(const std::string& name, Revision holder, const store::Content& content) {
  const std::string sealed = content ? TRY(sealer_.seal(name, *content)) : "";
  const auto written =
      TRY(database_.run("WITH written AS (UPDATE bulkhead_documents "
                        "SET sealed = nullif($3, ''), revision = $2, changed = now(), held_until = NULL "
                        "WHERE name = $1 AND holder = $2 RETURNING name) "
                        "SELECT pg_notify('bulkhead_documents', $2::text || ' ' || name) FROM written",
                        {text(name), bigint(holder), bytea(sealed)}));
  if (written.rows.empty())
    return fail("the lock on the shared document {} lapsed before it was written; try again", visible(name));
  return {};
}

Result<> DocumentTable::listen(postgres::Connection& database) {
  return database.run_script("LISTEN bulkhead_documents");
}

Revisions DocumentTable::take_announced() {
  Revisions revisions;
  for (const auto& [channel, payload] : database_.take_notifications()) {
    const size_t space = payload.find(' ');
    revisions[payload.substr(space + 1)] = parse_integer(payload.substr(0, space)).value_or(0);
  }
  return revisions;
}

Result<Revisions> DocumentTable::changed_recently() {
  return revisions_in(TRY(database_.run(
      "SELECT name, revision FROM bulkhead_documents WHERE changed > now() - $1 * interval '1 second'",
      {bigint(kRecent.count())})));
}

Result<Revisions> DocumentTable::revisions_of(const Strings& names) {
  return revisions_in(TRY(database_.run(
      "SELECT name, revision FROM unnest($1) AS wanted (name) LEFT JOIN bulkhead_documents USING (name)",
      {postgres::text_array(names)})));
}

// A user's questions hold arguments of calls, and nothing in them counts after 30 days.
Result<> DocumentTable::tidy() {
  TRY(database_.run(
      "DELETE FROM bulkhead_documents WHERE (held_until IS NULL OR held_until < now() - interval '1 hour') "
      "AND (sealed IS NULL AND changed < now() - interval '1 hour' "
      "OR name LIKE 'questions/%' AND changed < now() - interval '31 days')"));
  return {};
}

Result<size_t> DocumentTable::reseal(const Sealer& other) {
  TRY(database_.run_script("LOCK TABLE bulkhead_documents IN EXCLUSIVE MODE"));
  const Strings names = TRY(list({}));
  for (const std::string& name : names) {
    const store::Content content = TRY(open(name, TRY(read(name))));
    const std::string sealed = TRY(other.seal(name, content.value_or("")));
    TRY(database_.run(
        "UPDATE bulkhead_documents SET sealed = $2, holder = 0, held_until = NULL WHERE name = $1",
        {text(name), bytea(sealed)}));
  }
  return names.size();
}

}  // namespace bulkhead::state
