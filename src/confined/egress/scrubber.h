#pragma once

#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::egress {

// `shown` is padded or cut to the length of `real`, so no Content-Length or WebSocket frame has to change.
struct Substitution {
  std::string real;
  std::string shown;
  bool operator==(const Substitution&) const = default;
};

// Takes real values out of a stream that is cut anywhere.
//
// It holds back the end of a piece if that could start a value. "Could" goes by the kind of character alone:
// were it to compare with the value, a server could learn that letter by letter from what is held back.
class Scrubber {
 public:
  explicit Scrubber(std::vector<Substitution> substitutions);

  void scrub(std::string& whole_text) const;

  std::string feed(std::string_view piece);  // Returns what may be passed on now.
  bool holding() const { return released_ < window_.size(); }

  // Returns what is held back. If that was the start of a value, the rest is still replaced when it comes.
  std::string flush();

 private:
  std::string release(size_t up_to);

  std::vector<Substitution> substitutions_;
  std::bitset<256> alphabet_;
  size_t overlap_ = 0;
  std::string window_;
  size_t released_ = 0;
};

// Scrubs the payloads of the frames that a WebSocket server sends, and holds nothing past a frame's end.
class FrameScrubber {
 public:
  explicit FrameScrubber(Scrubber& payloads) : payloads_(payloads) {}
  std::string feed(std::string_view piece);

 private:
  Scrubber& payloads_;
  std::string header_;
  uint64_t payload_left_ = 0;
};

}  // namespace bulkhead::egress
