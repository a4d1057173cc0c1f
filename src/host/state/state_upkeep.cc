#include "host/state/state_upkeep.h"

#include "host/state/document_table.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/store/stored.h"

namespace bulkhead::state {
namespace {

Result<> import_secrets(const Folders& folders, std::vector<Imported>& imported) {
  const store::File local{.path = join_path(folders.state, "secrets/secrets.json")};
  const Json stored = TRY(store::read(local));
  return store::update(store::shareable(folders, "secrets", local), [&](JsonObject& shared) -> Result<> {
    for (const auto& secret : object_member(stored, "secrets")) {
      const bool is_new = store::object_at(shared, "secrets").emplace(secret.key(), secret.value()).second;
      imported.push_back({"secret " + std::string(secret.key()), !is_new});
    }
    return {};
  });
}

Result<> import_file(const Folders& folders, const std::string& name, std::string_view ending,
                     std::vector<Imported>& imported) {
  const store::File local{.path = join_path(folders.state, name).append(ending)};
  const JsonObject stored = TRY(store::read(local));
  const auto has_content = [](const JsonObject& object) { return object.size() > 1; };  // Beside its version.
  if (!has_content(stored)) return {};
  return store::update(store::shareable(folders, name, local), [&](JsonObject& shared) -> Result<> {
    imported.push_back({name, has_content(shared)});
    if (!has_content(shared)) shared = stored;
    return {};
  });
}

// A record is found by a keyed digest of its user, so it cannot be carried over to another key.
Result<> end_sessions(postgres::Connection& database) {
  if (TRY(database.run("SELECT 1 WHERE to_regclass('bulkhead_replicas') IS NOT NULL")).rows.empty())
    return {};
  TRY(database.run_script("LOCK TABLE bulkhead_replicas IN EXCLUSIVE MODE"));
  if (!TRY(database.run("SELECT 1 FROM bulkhead_replicas WHERE expires > now()")).rows.empty())
    return fail("a replica is running, and would go on with the old key; stop them all first");
  return database.run_script("TRUNCATE bulkhead_replicas, bulkhead_placements, bulkhead_records");
}

}  // namespace

Result<std::vector<Imported>> import_credentials(const Folders& folders) {
  const auto names_in = [&](std::string_view folder) {
    return list_folder(join_path(folders.state, folder)).value_or(Strings());
  };
  std::vector<Imported> imported;
  TRY(import_secrets(folders, imported));
  for (const std::string& login : names_in("logins"))
    TRY(import_file(folders, "logins/" + login, "/login.json", imported));
  for (const std::string& user : names_in("accounts")) {
    const std::string account = "accounts/" + user;
    if (!is_folder(join_path(folders.state, account))) continue;
    const Strings names = TRY(store::list({.path = join_path(folders.state, account)}));
    for (const std::string& name : names)
      TRY(import_file(folders, join_path(account, name), ".json", imported));
  }
  return imported;
}

Result<size_t> change_key(const Settings& settings, const std::string& new_key_file) {
  const Sealer new_sealer(TRY(derive_key(new_key_file, kDocumentPurpose)));
  const std::string new_check = TRY(key_check_of(new_key_file));
  if (new_check == TRY(key_check_of(settings.key_file)))
    return fail_usage("{} holds the present key", new_key_file);
  postgres::Connection database = TRY(open_database(settings, document_schema()));
  DocumentTable documents(database, Sealer(TRY(derive_key(settings.key_file, kDocumentPurpose))));
  size_t count = 0;
  TRY(database.transaction([&]() -> Result<> {
    TRY(end_sessions(database));
    count = TRY(documents.reseal(new_sealer));
    TRY(database.run("UPDATE bulkhead_schema SET key_check = $1", {postgres::bytea(new_check)}));
    return {};
  }));
  return count;
}

}  // namespace bulkhead::state
