#include "host/sessions/session_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "host/sessions/client_process.h"
#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/paths.h"
#include "lib/base/text.h"
#include "model/flow/state.h"

namespace bulkhead::flow {
namespace {

// The beginning of the header, which every version must keep.
struct Preamble {
  std::array<char, 12> magic;
  uint32_t version;
  std::array<uint64_t, 8> key;
  int64_t last_used;
  uint32_t end;
  uint32_t member_count = 0;
};

Preamble read_preamble(int file) {
  Preamble preamble{};
  return ::pread(file, &preamble, sizeof preamble, 0) == sizeof preamble ? preamble : Preamble{};
}

// A replica replaces and removes its users' files, so it must share none with another `serve` on its machine.
std::string sessions_folder(const Caller& caller) {
  return join_path(caller.folders.shared.empty() ? caller.folders.runtime : caller.folders.shared, "flow");
}

std::string short_digest(std::string_view text) { return to_hex(sha256(text).substr(0, 12)); }

// Process numbers and start times mean something only within one boot and one namespace.
std::string process_space() {
  return short_digest(read_file("/proc/sys/kernel/random/boot_id").value_or("") +
                      read_link("/proc/self/ns/pid").value_or(""));
}

std::optional<ProcessId> client_named_by(std::string_view id) {
  const auto parts = split(id, '-');
  if (parts.size() != 4 || parts[0] != "client" || parts[3] != process_space()) return std::nullopt;
  return ProcessId{static_cast<pid_t>(parse_integer(parts[1]).value_or(0)),
                   static_cast<uint64_t>(parse_integer(parts[2]).value_or(0))};
}

std::string id_of(ProcessId client) {
  return fmt::format("client-{}-{}-{}", client.pid, client.started, process_space());
}

bool has_ended(int file, std::string_view id) {
  if (::flock(file, LOCK_EX | LOCK_NB) != 0) return false;
  if (const auto client = client_named_by(id)) return !is_running(*client);
  return (unix_milliseconds() / 1000) - read_preamble(file).last_used > kIdleSessionSeconds;
}

void remove_if_ended(const std::string& folder, const std::string& id) {
  const std::string path = join_path(folder, id);
  const auto file = open_file(path, O_RDONLY | O_NOFOLLOW);
  if (file && read_preamble(file->get()).version <= kSessionVersion && has_ended(file->get(), id))
    ::unlink(path.c_str());
}

Result<> begin_session(const std::string& folder, const std::string& id) {
  const Fd file = TRY(open_file(join_path(folder, id), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW));
  Preamble preamble{kSessionMagic, kSessionVersion, {}, unix_milliseconds() / 1000, kFirstTable};
  std::memcpy(preamble.key.data(), random_bytes(sizeof preamble.key).data(), sizeof preamble.key);
  // The preamble comes last, so that a file which has one is whole.
  TRY(write_all(file.get(), std::string(kFirstTable, '\0')));
  if (::pwrite(file.get(), &preamble, sizeof preamble, 0) != sizeof preamble)
    return fail_errno("write {}", join_path(folder, id));
  return {};
}

Result<Fd> open_sound(const std::string& path) {
  Fd file = TRY(open_file(path, O_RDWR | O_NOFOLLOW));
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) return fail_errno("read {}", path);
  if (status.st_uid != ::geteuid() || (status.st_mode & 077) != 0)
    return fail("{} is not private to you. Remove it.", path);
  const Preamble preamble = read_preamble(file.get());
  if (preamble.magic == kSessionMagic && preamble.version > kSessionVersion) {
    return fail(
        "a newer bulkhead began this session ({} has version {}). Use one bulkhead for all of a client's "
        "servers.",
        path, preamble.version);
  }
  if (preamble.magic != kSessionMagic || status.st_size < kFirstTable) {
    return fail("{} is damaged. Remove it, and restart the client.", path);
  }
  if (::flock(file.get(), LOCK_SH) != 0) return fail_errno("lock {}", path);
  return file;
}

bool has_begun(const std::string& path) {
  const auto file = open_file(path, O_RDONLY | O_NOFOLLOW);
  return file ? read_preamble(file->get()).magic != std::array<char, 12>{} : file.error().code != ENOENT;
}

Result<size_t> find_or_add_member(const State& state, std::string_view server) {
  std::string name(server);
  if (name.size() > sizeof(Member::name)) name = name.substr(0, 100) + short_digest(server);
  const auto members = state.members();
  const size_t index = std::ranges::find(members, name, State::name_of) - members.begin();
  if (index == kMostMembers)
    return fail("this session already has {} servers. Set BULKHEAD_SESSION to begin another.", index);
  if (index == members.size()) {
    auto& slot = state.header().members[index].name;
    slot.fill('\0');
    name.copy(slot.data(), slot.size());
    ++state.header().member_count;
  }
  state.header().last_used = unix_milliseconds() / 1000;
  return index;
}

}  // namespace

std::string session_id(const Caller& caller, std::string_view name) {
  if (name.empty()) name = caller.environment.get("BULKHEAD_SESSION");
  if (name.empty()) return id_of(find_client(::getppid()));
  const auto client = client_named_by(name);
  return client ? id_of(*client) : "named-" + short_digest(name);
}

std::string session_name_of(std::string_view user) { return "serve:" + to_hex(sha256(user)); }

std::string own_session_name() { return id_of(this_process()); }

bool has_client_exited(std::string_view id) {
  const auto client = client_named_by(id);
  return client && !is_running(*client);
}

Result<Membership> open_session(const Caller& caller, const std::string& id, std::string_view server) {
  const std::string folder = sessions_folder(caller);
  TRY(make_folders(folder));
  const Fd folder_lock = TRY(lock_path(folder));
  const std::string path = join_path(folder, id);
  if (id.starts_with("named-")) remove_if_ended(folder, id);
  if (!has_begun(path)) {
    for (const std::string& other : list_folder(folder).value_or(Strings())) remove_if_ended(folder, other);
    TRY(begin_session(folder, id));
  }
  Fd file = TRY(open_sound(path));
  const State state = TRY(State::map(file.get()));
  const size_t member = TRY(find_or_add_member(state, server));
  return Membership{std::move(file), member};
}

Result<Fd> replace_session(const Caller& caller, const std::string& id) {
  const std::string folder = sessions_folder(caller);
  TRY(make_folders(folder));
  const Fd folder_lock = TRY(lock_path(folder));
  remove_session(caller, id);  // Not truncated: a gate that is ending may still have it mapped.
  TRY(begin_session(folder, id));
  return open_sound(join_path(folder, id));
}

void remove_session(const Caller& caller, const std::string& id) {
  ::unlink(join_path(sessions_folder(caller), id).c_str());
}

}  // namespace bulkhead::flow
