#include "host/trust/gate_records.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "host/trust/pinned_launch.h"
#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/store/stored.h"
#include "model/pins/canonical.h"
#include "model/policy/entry_json.h"

namespace bulkhead::trust {
namespace {

constexpr int kGateRecordVersion = 1;

std::string gates_folder(const Folders& folders) { return folders.state + "/gates/running"; }
std::string failures_folder(const Folders& folders) { return folders.state + "/gates/failed"; }

std::string gate_file(const Folders& folders, const std::string& launch) {
  return fmt::format("{}/{}.json", gates_folder(folders), launch);
}

Json gate_to_json(const GateRecord& gate) {
  JsonArray grants;
  for (const Need& need : gate.session_grants)
    grants.push_back(JsonObject{{"key", spelling(need.key)}, {"value", need.target}});
  JsonArray flows;
  for (const policy::Flow& flow : gate.flows) flows.push_back(policy::flow_to_json(flow));
  return JsonObject{{"version", kGateRecordVersion},
                    {"launch", gate.launch},
                    {"pid", gate.pid},
                    {"since", gate.since},
                    {"policy", gate.policy_file},
                    {"workspace", gate.workspace},
                    {"client", gate.client},
                    {"user", gate.user},
                    {"name", gate.name},
                    {"ad_hoc", gate.ad_hoc},
                    {"entry", gate.entry},
                    {"session_grants", grants},
                    {"flows", flows},
                    {"lag", spelling(gate.lag)},
                    {"lag_reason", gate.lag_reason},
                    {"why_unbrokered", gate.why_unbrokered}};
}

Result<GateRecord> gate_from_json(const Json& json) {
  if (const int64_t version = integer_member(json, "version"); version != kGateRecordVersion)
    return fail("it has version {}, and this bulkhead reads {}", version, kGateRecordVersion);
  GateRecord gate{.launch = string_member(json, "launch"),
                  .pid = integer_member(json, "pid"),
                  .since = integer_member(json, "since"),
                  .policy_file = string_member(json, "policy"),
                  .workspace = string_member(json, "workspace"),
                  .client = visible(string_member(json, "client")),
                  .user = string_member(json, "user"),
                  .name = string_member(json, "name"),
                  .ad_hoc = bool_member(json, "ad_hoc"),
                  .entry = member(json, "entry"),
                  .lag = from_spelling<Lag>(string_member(json, "lag")).value_or(Lag::edit_unusable),
                  .lag_reason = visible(string_member(json, "lag_reason")),
                  .why_unbrokered = member(json, "why_unbrokered").is_string()
                                        ? visible(string_member(json, "why_unbrokered"))
                                        : "an earlier release of bulkhead started it"};
  for (const Json& grant : array_member(json, "session_grants")) {
    const auto key = from_spelling<GrantKey>(string_member(grant, "key"));
    if (!key) return fail("it has a grant of an unknown kind");
    gate.session_grants.push_back({*key, string_member(grant, "value")});
  }
  for (const Json& flow : array_member(json, "flows"))
    gate.flows.push_back(TRY(policy::flow_from_json(flow)));
  return gate;
}

// The file, if a monitor holds it. This only asks about the lock, so readers never mistake each other for
// one.
Result<std::optional<Fd>> open_if_held(const std::string& path) {
  for (;;) {
    auto file = open_file(path, O_RDONLY | O_NOFOLLOW);
    if (!file && file.error().code == ENOENT) return std::nullopt;
    if (!file) return Failure(file.error());
    struct flock lock{.l_type = F_RDLCK, .l_whence = SEEK_SET};
    if (::fcntl(file->get(), F_OFD_GETLK, &lock) != 0) return fail_errno("test the lock of {}", path);
    if (lock.l_type != F_UNLCK) return std::optional(*std::move(file));
    // A monitor lets go of a file once it has put the next in its place.
    struct stat status{};
    if (::fstat(file->get(), &status) != 0 || status.st_nlink > 0) return std::nullopt;
  }
}

Strings gate_files(const Folders& folders) {
  Strings paths;
  for (const std::string& name : list_folder(gates_folder(folders)).value_or(Strings())) {
    if (name.ends_with(".json")) paths.push_back(join_path(gates_folder(folders), name));
  }
  return paths;
}

void remove_ended_gates(const Folders& folders) {
  for (const std::string& path : gate_files(folders)) {
    if (const auto held = open_if_held(path); !held || *held) continue;
    ::unlink(path.c_str());
    ::unlink((path + ".new").c_str());
  }
}

store::File failure_file(const policy::Entry& entry, const Caller& caller) {
  const std::string policy = entry.ad_hoc ? "" : real_path(caller.policy_file).value_or(caller.policy_file);
  return {.path = fmt::format("{}/{}.json", failures_folder(caller.folders),
                              short_digest(JsonArray{policy, entry.name}))};
}

}  // namespace

PublishedGate::~PublishedGate() {
  if (file_) ::unlink(gate_file(folders_, published_.launch).c_str());
}

// Nothing is synced: after a crash of the machine, no gate runs.
Result<> PublishedGate::publish(const GateRecord& record) {
  if (file_ && record == published_) return {};
  TRY(make_folders(gates_folder(folders_)));
  if (!file_) remove_ended_gates(folders_);
  const std::string path = gate_file(folders_, record.launch);
  const std::string draft = path + ".new";
  Fd file = TRY(open_file(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW));
  struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  if (::fcntl(file.get(), F_OFD_SETLK, &lock) != 0) return fail_errno("lock {}", draft);
  TRY(write_all(file.get(), to_json(gate_to_json(record))));
  if (::rename(draft.c_str(), path.c_str()) != 0) return fail_errno("replace {}", path);
  file_ = std::move(file);
  published_ = record;
  return {};
}

std::vector<Result<GateRecord>> running_gates(const Folders& folders) {
  std::vector<Result<GateRecord>> gates;
  for (const std::string& path : gate_files(folders)) {
    const auto read = [&]() -> Result<std::optional<GateRecord>> {
      const std::optional<Fd> file = TRY(open_if_held(path));
      if (!file) return std::nullopt;
      return TRY(gate_from_json(TRY(parse_json(TRY(read_all(file->get(), kFileLimit))))));
    };
    auto gate = read();
    if (!gate) {
      gates.emplace_back(
          fail("cannot tell what the running gate of {} enforces: {}", path, gate.error().message));
    } else if (*gate) {
      gates.emplace_back(**std::move(gate));
    }
  }
  std::ranges::sort(gates, {}, [](const Result<GateRecord>& gate) { return gate ? gate->since : 0; });
  return gates;
}

Result<> note_failed_start(const policy::Entry& entry, const Caller& caller, std::string_view reason) {
  return store::update(failure_file(entry, caller), [&](JsonObject& file) -> Result<> {
    file["entry"] = short_digest(pinned_entry(entry));
    file["time"] = unix_milliseconds();
    file["reason"] = visible(reason, 1000);
    return {};
  });
}

void forget_failed_start(const policy::Entry& entry, const Caller& caller) {
  ::unlink(failure_file(entry, caller).path.c_str());
}

Result<> forget_failed_starts(const Folders& folders) { return remove_tree(failures_folder(folders)); }

std::optional<FailedStart> last_failed_start(const policy::Entry& entry, const Caller& caller) {
  const Json file = store::read(failure_file(entry, caller)).value_or(JsonObject());
  if (file.get_object().empty() || string_member(file, "entry") != short_digest(pinned_entry(entry)))
    return std::nullopt;
  return FailedStart{integer_member(file, "time"), visible(string_member(file, "reason"))};
}

}  // namespace bulkhead::trust
