#include "host/state/document_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <tuple>

#include "host/state/document_server.h"
#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/paths.h"

namespace bulkhead::state {
namespace {

using Report = Result<std::monostate>;

// Each is locked for as long as its command runs.
void remove_abandoned_folders(const std::string& parent) {
  for (const std::string& name : list_folder(parent).value_or(Strings())) {
    const std::string path = join_path(parent, name);
    const auto folder = open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    if (folder && ::flock(folder->get(), LOCK_EX | LOCK_NB) == 0) std::ignore = remove_tree(path);
  }
}

Result<> keep_documents(const Settings& settings, const std::string& folder, const ipc::Channel& parent) {
  // It must outlast the drain that a signal to the whole group begins. It is killed when its parent ends.
  ::setsid();
  std::signal(SIGTERM, SIG_IGN);
  ::prctl(PR_SET_NAME, "bulkhead-state");
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &limit);
  }
  TRY(adopt_streams(-1, -1, STDERR_FILENO));

  bool has_connected = false;
  auto database = TRY(open_database(settings, document_schema(), [&](postgres::Connection& connection) {
    has_connected = true;
    return DocumentTable::listen(connection);
  }));
  Sealer sealer(TRY(derive_key(settings.key_file, kDocumentPurpose)));
  const Fd listener = TRY(store::listen_for_requests(folder));
  Result<> reached = database.connect();
  if (!reached && !postgres::is_unreachable(reached.error())) return reached;
  TRY(parent.send<Report>(reached ? Report() : Failure(reached.error())));
  return Failure(DocumentServer(database, has_connected, std::move(sealer), folder).run(listener.get()));
}

}  // namespace

Result<std::unique_ptr<DocumentProcess>> DocumentProcess::start(const Settings& settings,
                                                                const Folders& folders) {
  auto process = std::make_unique<DocumentProcess>();
  {
    // No sandbox sees the runtime folder.
    const std::string parent = join_path(folders.runtime, "shared");
    TRY(make_folders(parent));
    const Fd lock = TRY(lock_path(parent));
    remove_abandoned_folders(parent);
    process->folder_ = join_path(parent, to_hex(random_bytes(8)));
    TRY(make_folders(process->folder_));
    process->folder_lock_ = TRY(lock_path(process->folder_));
  }
  auto channels = TRY(ipc::Channel::make_pair());
  process->child_ = TRY(fork_process({channels.second.fd(), settings.connection.get()}, [&] {
    const Result<> ended = keep_documents(settings, process->folder_, channels.second);
    if (!ended) std::ignore = channels.second.send<Report>(Failure(ended.error()));
    return 1;
  }));
  channels.second.close();
  process->from_child_ = std::move(channels.first);

  const Report report = TRY(process->from_child_.receive<Report>());
  if (!report && !postgres::is_unreachable(report.error())) return Failure(report.error());
  if (!report) process->first_attempt_ = Failure(report.error());

  // The child says nothing more until it ends, and the kernel then signals us.
  const int socket = process->from_child_.fd();
  if (::fcntl(socket, F_SETOWN, ::getpid()) != 0 || ::fcntl(socket, F_SETSIG, SIGTERM) != 0 ||
      ::fcntl(socket, F_SETFL, ::fcntl(socket, F_GETFL) | O_ASYNC) != 0)
    return fail_errno("follow the process that keeps the shared state");
  TRY(process->check_alive());
  return process;
}

DocumentProcess::~DocumentProcess() {
  if (const int socket = from_child_.fd(); socket >= 0) ::fcntl(socket, F_SETFL, 0);
  child_ = Process();
  if (!folder_.empty()) std::ignore = remove_tree(folder_);
}

Result<> DocumentProcess::check_alive() {
  if (pollfd news{from_child_.fd(), POLLIN, 0}; ::poll(&news, 1, 0) <= 0) return {};
  const auto report = from_child_.receive<Report>();
  if (report && !*report) return Failure(report->error());
  return fail("the process that keeps the shared state {}", child_.wait().describe());
}

}  // namespace bulkhead::state
