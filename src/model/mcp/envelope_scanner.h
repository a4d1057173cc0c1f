#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::mcp {

// The ids found in a refused line, so that whoever waits for that message gets an error. They are unchecked,
// so nothing is ever forwarded because of them.
struct Envelope {
  struct Part {
    std::vector<std::string> ids;  // JSON text, unchecked; several if the key was repeated.
    bool has_method = false;
    bool is_protocol = false;  // It has "jsonrpc" or "result": it is not just a line of a log.
  };
  std::vector<Part> parts;  // One, or one for each element of a batch.
};

// Finds "id" and "method" in text of any size or depth, valid or not, in constant memory.
class EnvelopeScanner {
 public:
  void feed(std::string_view bytes);
  const Envelope& envelope() const { return envelope_; }

 private:
  void take(char c);
  void end_member();

  Envelope envelope_;
  size_t depth_ = 0;
  size_t member_depth_ = 1;
  bool done_ = false;
  bool in_string_ = false;
  bool after_backslash_ = false;
  std::string key_;
  std::string token_;
};

}  // namespace bulkhead::mcp
