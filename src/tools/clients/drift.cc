#include "tools/clients/drift.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "host/secrets/sealed.h"
#include "lib/base/hash.h"
#include "lib/ipc/wire.h"
#include "lib/json/json.h"

namespace bulkhead::clients {
namespace {

std::string stamp_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return "-;";
  return fmt::format("{}:{}:{}.{};", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

bool is_copy(const Server& server, const std::vector<Record>& records) {
  const auto is_it = [&](const WrappedServer& wrapped) { return wrapped.is_still(server); };
  return std::ranges::any_of(records, [&](const Record& record) {
    return std::ranges::any_of(record.wrapped, is_it) || std::ranges::any_of(record.unwrapped, is_it);
  });
}

// Each stamp is taken before its file is read, so that no change falls between two looks.
Result<secrets::Parts> survey_drift(const Folders& folders) {
  std::string stamps = stamp_of(records_path(folders));
  Strings paths;
  JsonArray events;
  const std::vector<Record> records = TRY(read_records(folders));
  for (const auto& record : records) {
    if (record.wrapped.empty()) continue;
    paths.push_back(record.file.path);
    stamps += stamp_of(record.file.path);
    for (const auto& server : read_servers(record.file).value_or(std::vector<Server>{})) {
      const auto event = drift_event(record.file, server, standing_of(server, record, records));
      if (event) events.emplace_back(to_base64(ipc::encode<Event>(*event).bytes));
    }
  }
  return secrets::Parts{JsonObject{{"paths", to_json_array(paths)}, {"stamps", stamps}, {"events", events}},
                        {}};
}

}  // namespace

std::string_view name_of(Standing standing) {
  constexpr std::array kNames = {"protected", "unprotected", "added", "unwrapped", "swapped"};
  return kNames.at(static_cast<size_t>(standing));
}

Standing standing_of(const Server& server, const std::optional<Record>& record,
                     const std::vector<Record>& all) {
  const WrappedServer* wrapped = record ? record->find_wrapped(server.location) : nullptr;
  if (wrapped != nullptr && wrapped->is_still(server)) {
    return Standing::wrapped;
  }
  if (!record) return wrapping_of(server) ? Standing::wrapped : Standing::unprotected;

  const auto seen = std::ranges::find(record->seen, server.location, &SeenServer::location);
  if (seen == record->seen.end()) return is_copy(server, all) ? Standing::wrapped : Standing::added;
  if (seen->fingerprint != fingerprint_of(server)) return Standing::swapped;
  if (wrapped != nullptr) return Standing::unwrapped;
  return wrapping_of(server) ? Standing::wrapped : Standing::unprotected;
}

std::optional<Event> drift_event(const ConfigFile& file, const Server& server, Standing standing) {
  if (standing == Standing::wrapped || standing == Standing::unprotected) return std::nullopt;
  // The name is a stranger's text, and the event is shown to the model too.
  const std::string name = visible(server.name, 40);
  Event event{.kind = EventKind::file,
              .verdict = Verdict::warn,
              .subject = visible(file.path),
              .rule = Rule::named(fmt::format("client.{}", name_of(standing))),
              .reason = fmt::format("the entry {} in {} has been {} since `bulkhead wrap`", json_quote(name),
                                    visible(file.path), name_of(standing)),
              .fix = fix::Wrap{file.path}};
  if (standing == Standing::swapped && wrapping_of(server)) {
    event.reason += "; a new token or variable in it takes effect once it is wrapped again";
    event.fix = fix::Wrap{.file = file.path, .unwrap_first = true};
  }
  return event;
}

std::vector<Event> DriftWatch::take_events(const Folders& folders) {
  std::string stamps = stamp_of(records_path(folders));
  if (stamps == "-;") return {};
  for (const auto& path : paths_) stamps += stamp_of(path);
  if (stamps == stamps_) return {};

  const auto survey = secrets::seal([&] { return survey_drift(folders); });
  stamps_ = survey ? string_member(survey->open, "stamps") : stamps;
  if (!survey) return {};
  paths_ = strings_member(survey->open, "paths");

  std::vector<Event> found;
  std::vector<Event> news;
  for (const auto& item : array_member(survey->open, "events")) {
    const auto event = ipc::decode<Event>(from_base64(item.as_string()).value_or(""));
    if (!event) continue;
    found.push_back(*event);
    if (std::ranges::find(reported_, found.back()) == reported_.end()) news.push_back(found.back());
  }
  reported_ = std::move(found);
  return news;
}

}  // namespace bulkhead::clients
