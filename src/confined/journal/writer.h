#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "lib/json/document.h"
#include "model/events/event.h"

namespace bulkhead::journal {

// On whose behalf a call was made, when it came through `serve`.
struct Origin {
  std::string user;
  std::string trace;
  int64_t hops = 0;
  bool operator==(const Origin&) const = default;
};

// What a record is tied to. All of it is optional.
struct Context {
  uint64_t call = 0;  // Numbers the launch's calls from 1.
  std::string_view tool;
  json::Value arguments;  // Only names, types and sizes are written.
  const Origin* origin = nullptr;
};

// Appends to one launch's chain. It needs no system call but pwrite, close, and messages on its socket.
class Writer {
 public:
  struct State;
  explicit Writer(std::unique_ptr<State> state);
  Writer(Writer&&) noexcept;
  Writer& operator=(Writer&&) noexcept;
  ~Writer();

  // The record is in the file when this returns. On failure the message says why, the call must be
  // refused, and a later append may succeed.
  Result<> append(const Event& event, const Context& context = {});

 private:
  std::unique_ptr<State> state_;
};

}  // namespace bulkhead::journal
