#pragma once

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
};

inline Answer pass_on() { return {Answer::Kind::pass}; }

// From what a call of the C library returned.
inline Result<Answer> answer_from(long returned) {
  if (returned < 0) return fail_with(errno);
  return Answer();
}

}  // namespace bulkhead::broker
