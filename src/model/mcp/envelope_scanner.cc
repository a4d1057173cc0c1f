#include "model/mcp/envelope_scanner.h"

#include <charconv>
#include <utility>

#include "lib/base/text.h"

namespace bulkhead::mcp {
namespace {

constexpr size_t kLongestToken = 1100;
constexpr size_t kMostParts = 1000;
constexpr size_t kMostIds = 4;

// In lower case, and with its letters unescaped: "i\u0064" is an id to every parser.
std::string plain_key(std::string key) {
  for (size_t at = 0; (at = key.find("\\u00", at)) != std::string::npos && at + 6 <= key.size(); ++at) {
    uint8_t letter = 0;
    std::from_chars(key.data() + at + 4, key.data() + at + 6, letter, 16);
    key.replace(at, 6, 1, static_cast<char>(letter));
  }
  return ascii_lower(key);
}

}  // namespace

void EnvelopeScanner::feed(std::string_view bytes) {
  for (const char c : bytes) take(c);
}

void EnvelopeScanner::take(char c) {
  if (!in_string_ && (c == ' ' || c == '\t' || c == '\r')) return;
  // A log line may quote a message, after a word or a "[tag]".
  if (depth_ == 0 && (member_depth_ == 2 || (c != '{' && c != '['))) done_ = true;
  if (done_) return;
  const bool among_members = depth_ == member_depth_;
  if (in_string_) {
    in_string_ = after_backslash_ || c != '"';
    after_backslash_ = !after_backslash_ && c == '\\';
  } else if (c == '{' || c == '[') {
    if (depth_ == 0) member_depth_ = c == '[' ? 2 : 1;
    if (++depth_ == member_depth_ && envelope_.parts.size() < kMostParts) envelope_.parts.emplace_back();
    return;
  } else if (c == '}' || c == ']' || c == ',') {
    if (among_members) end_member();
    if (c != ',' && depth_ > 0) --depth_;
    return;
  } else if (c == ':' && among_members) {
    key_ = plain_key(std::exchange(token_, {}));
    if (key_ == "\"method\"") envelope_.parts.back().has_method = true;
    if (key_ == "\"jsonrpc\"" || key_ == "\"result\"") envelope_.parts.back().is_protocol = true;
    return;
  } else {
    in_string_ = c == '"';
  }
  if (among_members && token_.size() < kLongestToken) token_ += c;
}

void EnvelopeScanner::end_member() {
  auto& ids = envelope_.parts.back().ids;
  if (key_ == "\"id\"" && ids.size() < kMostIds) ids.push_back(token_);
  key_.clear();
  token_.clear();
}

}  // namespace bulkhead::mcp
