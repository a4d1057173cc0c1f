#pragma once

#include <memory>
#include <optional>
#include <string>

#include "host/state/state_settings.h"
#include "lib/base/process.h"
#include "lib/ipc/channel.h"

namespace bulkhead::state {

// The child that keeps lib/store's shared documents in the database. Of this process's descendants, only it
// holds their key.
class DocumentProcess {
 public:
  // Waits for its first attempt to reach the database. A wrong key or a newer schema is an error; a database
  // that is down is not. If the child ends later, this process gets SIGTERM.
  static Result<std::unique_ptr<DocumentProcess>> start(const Settings& settings, const Folders& folders);

  DocumentProcess() = default;
  DocumentProcess(const DocumentProcess&) = delete;
  DocumentProcess& operator=(const DocumentProcess&) = delete;
  ~DocumentProcess();

  const std::string& folder() const { return folder_; }  // For Folders::shared.
  const Result<>& first_attempt() const { return first_attempt_; }
  Result<> check_alive();  // The error says why it has ended.

 private:
  std::string folder_;
  Fd folder_lock_;
  Process child_;
  ipc::Channel from_child_;
  Result<> first_attempt_;
};

}  // namespace bulkhead::state
