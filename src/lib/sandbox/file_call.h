#pragma once

#include <netinet/in.h>
#include <sys/un.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "lib/sandbox/call_listener.h"
#include "lib/sandbox/calling_thread.h"

namespace bulkhead::sandbox {

// A system call that names a file or an address, in one form for all its variants, with its paths copied.
struct FileCall {
  // Beside each is what `rest` holds.
  enum class Op {
    open,              // mode
    make_folder,       // mode
    make_node,         // mode
    make_link,         // From `source`.
    make_symlink,      // Its text is `source.path`.
    remove,            //
    rename,            // From `source`.
    truncate,          // length
    set_mode,          // mode
    set_owner,         // user, group
    set_times,         // Where the times lie.
    set_attribute,     // name, value, size, flags
    remove_attribute,  // name
    look,              //
    access,            // mode
    read_link,         //
    run,               // argv
    bind,              // socket
    connect,           // socket
    set_umask,         //
  };

  struct Name {
    // Made absolute, and otherwise as given. For a descriptor it is the kernel's word for it.
    std::string path;
    int descriptor = -1;  // If the call means an open file, and no name.
    int error = 0;        // Why there is no path.
  };

  union Address {
    std::array<char, sizeof(sockaddr_un) + 1> bytes;  // The last stays zero.
    sockaddr any;
    sockaddr_in four;
    sockaddr_in6 six;
    sockaddr_un local;
  };

  Op op = Op::look;
  int number = 0;
  Name name;  // For bind and connect, that of a unix socket.
  Name source;
  int flags = 0;  // O_ for open, RENAME_ for rename, and otherwise AT_.
  std::array<uint64_t, 4> rest{};
  Address address{};

  bool opens_to_change() const;
};

// Empty for any other call.
std::optional<FileCall> read_file_call(const Notification& call, const CallingThread& thread);

}  // namespace bulkhead::sandbox
