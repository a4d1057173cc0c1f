#include "host/secrets/store.h"

#include <algorithm>

#include "lib/base/paths.h"
#include "lib/store/stored.h"

namespace bulkhead::secrets {

Result<> check_store_name(std::string_view name) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '-' || c == '.';
  };
  if (!name.empty() && name.size() <= 200 && std::ranges::all_of(name, allowed)) return {};
  // Not quoted: a common slip is NAME=VALUE.
  return fail_usage(
      "a secret's name is 1 to 200 letters, digits, \"_\", \"-\" and \".\"; the value is read from stdin");
}

Store::Store(const Folders& folders)
    : file_(store::shareable(folders, "secrets",
                             {.path = join_path(folders.state, "secrets/secrets.json"), .version = 1})) {}

Result<> Store::set(std::string_view name, std::string_view value) const {
  TRY(check_store_name(name));
  return store::update(file_, [&](JsonObject& file) -> Result<> {
    store::object_at(file, "secrets")[name] =
        JsonObject{{"value", value}, {"updated", format_time(unix_milliseconds())}};
    return {};
  });
}

Result<std::optional<std::string>> Store::find(std::string_view name) const {
  const Json file = TRY(store::read(file_));
  const Json& secret = member(member(file, "secrets"), name);
  if (secret.is_null()) return std::nullopt;
  return string_member(secret, "value");
}

Result<bool> Store::remove(std::string_view name) const {
  bool removed = false;
  TRY(store::update(file_, [&](JsonObject& file) -> Result<> {
    removed = file.contains("secrets") && store::object_at(file, "secrets").erase(name) > 0;
    return {};
  }));
  return removed;
}

Result<std::vector<Store::Listed>> Store::list() const {
  const Json file = TRY(store::read(file_));
  std::vector<Listed> listed;
  for (const auto& item : object_member(file, "secrets"))
    listed.push_back({std::string(item.key()), string_member(item.value(), "updated")});
  std::ranges::sort(listed, {}, &Listed::name);
  return listed;
}

}  // namespace bulkhead::secrets
