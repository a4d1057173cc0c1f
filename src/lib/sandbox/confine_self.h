#pragma once

#include "lib/base/result.h"
#include "lib/base/text.h"

namespace bulkhead::sandbox {

// What one of bulkhead's own processes may still do. None can start a process or a program, trace or signal
// another process, or create or write a file by name. A refused call fails with EPERM or EACCES.
enum class Rights {
  // Memory, clocks, randomness, epoll, pipes, and the descriptors that it holds or is sent: read, write,
  // pwrite, mmap, ftruncate, fsync, flock, fstat, sendmsg, recvmsg. It opens nothing by name.
  descriptors,

  // Also threads, outgoing TCP and UDP, getaddrinfo, and reading the system's libraries, resolver
  // settings (their whole folder, but for root) and CA files.
  dial,
  // Also accepts connections on the sockets that it holds.
  listen,

  // As `dial`, but with unix sockets in place of the network, for the daemons behind name service modules.
  name_service,

  // For a file broker, which has joined its sandbox (broker_support.h). The one exception to the above: it
  // opens
  // and changes files, within that sandbox's root and the folders that it holds, and reads that sandbox's
  // memory.
  files,
};

// The step inside spawn_confined, which is what other modules call. It cannot be undone, and the process must
// have one thread. `readable` are further files or folders that a process which dials may read; missing ones
// are skipped.
Result<> confine_self(Rights rights, const Strings& readable = {});

}  // namespace bulkhead::sandbox
