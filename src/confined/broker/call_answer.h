#pragma once

#include <functional>

#include "lib/base/fd.h"
#include "lib/sandbox/file_call.h"

namespace bulkhead::broker {

using sandbox::CallingThread;
using sandbox::fail_with;
using sandbox::FileCall;

// What becomes of a system call that does not fail. One that does is an Error with only errno.
struct Answer {
  enum class Kind {
    done,   // It returns `file`, or else zero.
    pass,   // The kernel makes it.
    later,  // An open that would block. `file` is the reading end of a FIFO, if that is what waits.
  };

  Kind kind = Kind::done;
  Fd file;
  // The kernel takes a descriptor's number before it touches the file, and fails first if there is none.
  bool truncates = false;        // `file` is to be emptied once the caller has it.
  std::function<void()> revert;  // For when the caller cannot take `file`. May be empty.
};

inline Answer pass_on() { return {Answer::Kind::pass}; }

// From what a call of the C library returned.
inline Result<Answer> answer_from(long returned) {
  if (returned < 0) return fail_with(errno);
  return Answer();
}

}  // namespace bulkhead::broker
