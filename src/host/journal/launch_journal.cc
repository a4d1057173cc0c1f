#include "host/journal/launch_journal.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdio>
#include <optional>

#include "host/journal/journal_paths.h"
#include "host/journal/ledger.h"
#include "host/journal/machine_names.h"
#include "host/journal/retention.h"
#include "host/journal/spooler_link.h"
#include "host/policy_file/load.h"
#include "lib/base/files.h"
#include "lib/ipc/channel.h"

namespace bulkhead::journal {
namespace {

constexpr auto kSyncDelay = std::chrono::seconds(1);

// The flock tells retention that the launch is running.
Result<Fd> create_head(const std::string& path, const Hmac& key, std::string_view boot) {
  Head head;
  Head::kMagic.copy(head.magic.data(), head.magic.size());
  first_digest(key).copy(head.slots[0].digest.data(), head.slots[0].digest.size());
  head.synced = make_checkpoint(key, head.slots[0], false, boot);

  const std::string draft = path + ".new";
  Fd file = TRY(open_file(draft, O_RDWR | O_CREAT | O_EXCL));
  if (::flock(file.get(), LOCK_EX) == 0 && ::write(file.get(), &head, sizeof head) == sizeof head &&
      ::rename(draft.c_str(), path.c_str()) == 0) {
    return file;
  }
  const Failure failure = fail_errno("write {}", path);
  ::unlink(draft.c_str());
  return failure;
}

Result<std::shared_ptr<Head>> map_head(int file) {
  void* mapped = ::mmap(nullptr, sizeof(Head), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) return fail_errno("map the journal's head");
  return std::shared_ptr<Head>(static_cast<Head*>(mapped), [](Head* head) { ::munmap(head, sizeof(Head)); });
}

Result<std::shared_ptr<ClientName>> share_client_name(std::string_view name) {
  void* mapped =
      ::mmap(nullptr, sizeof(ClientName), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return fail_errno("map memory for the journal");
  std::shared_ptr<ClientName> shared(static_cast<ClientName*>(mapped),
                                     [](ClientName* page) { ::munmap(page, sizeof(ClientName)); });
  set_client_name(*shared, name);
  return shared;
}

std::string members_of(const LaunchSetup& setup, const std::string& id) {
  std::string members = fmt::format(R"(,"launch":"{}","server":{})", id, json_quote(setup.server));
  append_field(members, "host", host_name());
  append_field(members, "account", account_name());
  append_field(members, "user", setup.user);
  append_field(members, "project", setup.project.empty() ? setup.caller.working_folder : setup.project);
  return members;
}

bool needs_answers(const policy::ExportSettings& destination) {
  return std::ranges::any_of(destination.signals,
                             [](const auto& signal) { return signal != spelling(Signal::logs); });
}

Result<> sync_folder(const std::string& path) {
  const Fd folder = TRY(open_file(path, O_RDONLY | O_DIRECTORY));
  if (::fsync(folder.get()) != 0) return fail_errno("sync {}", path);
  return {};
}

}  // namespace

struct Launch::State {
  Layout layout;
  std::string id;
  std::string members;
  std::string boot;
  LaunchSetup setup;
  std::shared_ptr<ClientName> client;
  Hmac key;
  std::pair<ipc::Channel, ipc::Channel> channel;  // The monitor's end, then the gate's.
  Fd head_file;
  std::shared_ptr<Head> head;
  Fd segment;
  bool has_new_files = true;
  EventLoop* loop = nullptr;
  Watch requests;
  std::function<void()> on_malformed;
  Timer sync_timer;

  std::vector<SpoolerLink> spoolers;
  bool is_new = true;  // To the spoolers.

  uint64_t limit() const { return segment_limit(setup.settings); }
  ChainAccess access() const { return {key, head, members, limit(), client, !setup.user.empty()}; }

  Result<> enlist() {
    const Position position = current_position(*head);
    for (const policy::ExportSettings& destination : setup.settings.destinations()) {
      const SpoolerLink& spooler = spoolers.emplace_back(setup.caller, destination);
      TRY(spooler.queue().enlist(id, {.offset = position.offset, .passed = position.sequence}));
    }
    return {};
  }

  void announce() {
    for (const SpoolerLink& spooler : spoolers) {
      spooler.queue().note_last(id, current_position(*head).sequence);
      is_new ? spooler.wake_or_replace() : spooler.wake();
    }
    is_new = false;
  }

  class OwnFiles final : public Storage {
   public:
    explicit OwnFiles(State& state) : state_(state) {}
    Result<> write(std::string_view line, uint64_t offset) override {
      return write_at(state_.segment.get(), line, offset, "the journal");
    }
    Result<> make_room() override { return state_.make_room(); }
    Result<> sync_soon() override {
      state_.sync_soon();
      return {};
    }

   private:
    State& state_;
  };

  // A writer that was killed, or met a full disk, may have left bytes that the head does not cover.
  Result<> drop_uncommitted() const {
    const auto end = static_cast<off_t>(current_position(*head).offset);
    struct stat status{};
    if (::fstat(segment.get(), &status) == 0 &&
        (status.st_size <= end || ::ftruncate(segment.get(), end) == 0))
      return {};
    return fail_errno("write the journal");
  }

  // No record is being written meanwhile: whoever writes is waiting for this.
  Result<> make_room() {
    if (Position position = current_position(*head); position.offset >= limit()) {
      TRY(drop_uncommitted());
      TRY(sync(false));
      segment = TRY(open_file(layout.segment(id, position.sequence + 1), O_WRONLY | O_CREAT | O_EXCL));
      has_new_files = true;
      position.offset = 0;
      commit_position(*head, position);
    }
    return {};
  }

  // In this order, the head never vouches for more than the disk has, nor the ledger for more than the head.
  Result<> sync(bool closing) {
    std::atomic_ref(head->dirty).store(0);
    announce();
    const Checkpoint checkpoint = make_checkpoint(key, current_position(*head), closing, boot);
    if (::fdatasync(segment.get()) != 0) return fail_errno("sync the journal");
    if (has_new_files) TRY(sync_folder(layout.records));
    if (::pwrite(head_file.get(), &checkpoint, sizeof checkpoint, offsetof(Head, synced)) < 0 ||
        ::fdatasync(head_file.get()) != 0) {
      return fail_errno("sync the journal's head");
    }
    const auto retention = setup.applies_retention ? std::optional(setup.settings) : std::nullopt;
    if (has_new_files) TRY(tidy(layout, id, retention, unix_milliseconds()));
    has_new_files = false;
    return {};
  }

  void sync_soon() {
    if (loop == nullptr || sync_timer.pending()) return;
    sync_timer = Timer(*loop, kSyncDelay, [this] {
      const auto synced = sync(false);
      if (!synced) say("{}", synced.error().message);
      std::atomic_ref(head->sync_error).store(synced ? 0 : synced.error().code);
    });
  }

  void serve_request() {
    const auto request = channel.first.receive<FileRequest>();
    if (!request) {
      if (request.error().code != EPIPE) on_malformed();
      return requests.cancel();
    }
    if (*request == FileRequest::sync) return sync_soon();
    const Result<> room = make_room();
    if (!channel.first.send<Result<Fd>>(room ? duplicate(segment.get()) : Failure(room.error())))
      requests.cancel();
  }
};

Launch::Launch(std::unique_ptr<State> state) : state_(std::move(state)) {}
Launch::Launch(Launch&&) noexcept = default;
Launch& Launch::operator=(Launch&&) noexcept = default;
Launch::~Launch() = default;

// Records of the same millisecond are shown in the order of their launches' ids. So an id sorts by when its
// launch began: the first three hex digits are the millisecond, and the rest is random.
std::string Launch::new_id() {
  const int64_t now = unix_milliseconds();
  std::string time = format_time(now).substr(0, 19);
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  return fmt::format("{}-{:03x}{}", time, now % 1000, to_hex(random_bytes(4)).substr(1));
}

Result<Launch> Launch::without_files(const LaunchSetup& setup, const std::string& id) {
  const Layout layout(setup.caller.folders);
  const Hmac key = TRY(launch_key(layout, id));
  auto client = TRY(share_client_name(setup.client.empty() ? parent_program() : setup.client));
  auto channel = TRY(ipc::Channel::make_pair());
  TRY(channel.first.limit_stalls());
  return Launch(std::make_unique<State>(State{layout, id, members_of(setup, id), boot_id(), setup,
                                              std::move(client), key, std::move(channel)}));
}

Result<Launch> Launch::open(const LaunchSetup& setup, const std::string& id) {
  TRY(set_up(Layout(setup.caller.folders)));
  Launch launch = TRY(without_files(setup, id));
  State& state = *launch.state_;
  state.head_file = TRY(create_head(state.layout.head(id), state.key, state.boot));
  state.head = TRY(map_head(state.head_file.get()));
  state.segment = TRY(open_file(state.layout.segment(id, 1), O_WRONLY | O_CREAT | O_EXCL));
  TRY(state.enlist());
  return launch;
}

Result<Launch> Launch::resume(const LaunchSetup& setup, const std::string& id) {
  Launch launch = TRY(without_files(setup, id));
  State& state = *launch.state_;
  state.head_file = TRY(open_file(state.layout.head(id), O_RDWR));
  if (::flock(state.head_file.get(), LOCK_EX) != 0) return fail_errno("lock the journal's head");
  if (::lseek(state.head_file.get(), 0, SEEK_END) != sizeof(Head))
    return fail("the journal's head is damaged");
  state.head = TRY(map_head(state.head_file.get()));
  state.segment = TRY(open_file(state.layout.segment(id, 1), O_WRONLY));
  state.has_new_files = state.is_new = false;
  // Appending would cut off what somebody else has added, and with it the evidence.
  const Checkpoint& synced = state.head->synced;
  if (!is_signed(synced, state.key) || synced.closed != 0 || !as_text(synced.boot).starts_with(state.boot) ||
      ::lseek(state.segment.get(), 0, SEEK_END) != static_cast<off_t>(current_position(*state.head).offset))
    return fail("the launch {} cannot be continued", id);
  TRY(state.enlist());
  return launch;
}

bool Launch::is_full() const { return current_position(*state_->head).offset >= state_->limit(); }

Result<> Launch::sync() { return state_->sync(false); }

const std::string& Launch::id() const { return state_->id; }

Result<> Launch::append(const Event& event, const Context& context) {
  State& state = *state_;
  TRY(state.drop_uncommitted());
  return Writer(state.access(), std::make_unique<State::OwnFiles>(state)).append(event, context);
}

std::vector<int> Launch::writer_descriptors() const {
  return {state_->segment.get(), state_->channel.second.fd()};
}

Handout Launch::hand_out() {
  const policy::JournalSettings& settings = state_->setup.settings;
  return {state_->access(), std::move(state_->segment), state_->channel.second.take_socket(),
          settings.arguments == policy::RecordedArguments::redacted,
          std::ranges::any_of(settings.destinations(), needs_answers)};
}

void Launch::attend(EventLoop& loop, std::function<void()> on_malformed) {
  State* state = state_.get();
  state->loop = &loop;
  state->on_malformed = std::move(on_malformed);
  state->requests =
      Watch(loop, state->channel.first.fd(), Watch::kRead, [state](uint32_t) { state->serve_request(); });
  if (std::atomic_ref(state->head->dirty).load() != 0) state->sync_soon();
}

Result<> Launch::close() {
  state_->requests.cancel();
  state_->sync_timer.cancel();
  state_->loop = nullptr;
  TRY(state_->drop_uncommitted());
  return state_->sync(true);
}

void Launch::announce() { state_->announce(); }

void Launch::flush_export(std::chrono::milliseconds limit) const {
  const auto deadline = Clock::now() + limit;
  for (const SpoolerLink& spooler : state_->spoolers) spooler.flush(deadline);
}

Result<> record(const Caller& caller, std::string_view server, const Event& event) {
  const auto loaded = policy::load(caller);
  Launch launch = TRY(Launch::open({.caller = caller,
                                    .server = std::string(server),
                                    .settings = loaded ? loaded->journal : policy::only_managed().journal,
                                    .applies_retention = false}));
  TRY(launch.append(event));
  return launch.close();
}

}  // namespace bulkhead::journal
