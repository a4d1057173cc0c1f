#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <vector>

#include "lib/base/process.h"
#include "lib/base/result.h"
#include "lib/base/text.h"
#include "lib/ipc/channel.h"

namespace bulkhead::net {
class Resolver;
}

// The one way in which bulkhead starts a confined copy of itself.
namespace bulkhead::sandbox {

// The table in spawn_confined.cc gives each its process name and its Rights (confine_self.h).
enum class Role {
  gate,          // Checks the messages between a client and a server.
  egress,        // Filters a sandbox's network.
  publisher,     // Passes connections from this machine's loopback to a sandbox's.
  bridge,        // Speaks HTTP to a remote server.
  front,         // The HTTP side of `serve`.
  console,       // The HTTP side of the console, and of a login's redirect.
  mock_network,  // Answers for every host while a server is probed.
  fetcher,       // Makes requests to an authorization server, and parses the replies.
  broker,        // Opens and changes files for a sandbox. Its `prepare` must join that sandbox.
  name_service,  // Looks up names for one of those that dial: see lib/net/name_service.h.
  screen,        // Filters what a command writes to the terminal.
  exporter,      // Sends the journal's records to a collector.

  parser,  // Parses bytes that it was handed.
};

// All borrowed. The child closes every other descriptor.
struct Descriptors {
  std::vector<int> keep;
  // Its own stdin, stdout and stderr. Negative is /dev/null: the caller's may be a client's connection.
  int input = -1;
  int output = -1;
  int errors = 2;
};

struct Configuration {
  // Optional. Runs in the child while it still has the user's authority and environment, to load what the
  // parent must never hold, such as secrets. It must read no hostile bytes. Returns the files and folders
  // that the child may go on reading, if its role dials.
  std::function<Result<Strings>()> prepare;
  // Runs confined, with the environment erased. Returns the exit code.
  std::function<int()> run;
  // For a child that looks up names. It is set in the child, before `prepare`, if the system's modules need a
  // name service (lib/net/name_service.h).
  net::Resolver* resolver = nullptr;
};

// Forks this single-threaded process. Returns once the child is confined, or with the reason why it could
// not be; `run` has then not started. The child ignores the terminal's signals unless it blocks and reads
// them, and is killed when its Process is dropped or its parent dies.
Result<Process> spawn_confined(Role role, const Descriptors& descriptors, const Configuration& configuration);

struct JobLimits {
  std::chrono::seconds time{60};
  size_t answer = ipc::Channel::kUsualLimit;
};

// What run_confined needs besides the job. See Descriptors::keep and Configuration::prepare.
struct JobSettings {
  std::vector<int> keep;
  std::function<Result<Strings>()> prepare;
  JobLimits limits;
};

// For run_confined: the child, and the channel on which it answers within the time limit.
struct Job {
  Process process;
  ipc::Channel answer;
};
Result<Job> start_job(Role role, const JobSettings& settings,
                      const std::function<Result<>(const ipc::Channel&)>& answer);
Failure explain_lost_answer(Job& job, const Error& error, const JobLimits& limits);

// Runs `job` in a confined child, and returns its answer as a strictly decoded record. This is how privileged
// code learns what hostile bytes say without parsing them. The answer is still the child's word: a caller
// checks whatever it is about to act on with authority, such as a path or a URL.
template <typename T>
Result<T> run_confined(Role role, const std::function<Result<T>()>& job, const JobSettings& settings = {}) {
  Job child = TRY(
      start_job(role, settings, [&](const ipc::Channel& parent) { return parent.send<Result<T>>(job()); }));
  auto answer = child.answer.receive<Result<T>>(settings.limits.answer);
  if (!answer) return explain_lost_answer(child, answer.error(), settings.limits);
  return *std::move(answer);
}

}  // namespace bulkhead::sandbox
