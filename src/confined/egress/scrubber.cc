#include "confined/egress/scrubber.h"

#include <algorithm>
#include <cstring>
#include <optional>

namespace bulkhead::egress {
namespace {

// Empty until the header is whole (RFC 6455, section 5.2). A server masks nothing.
std::optional<uint64_t> payload_size(std::string_view header) {
  if (header.size() < 2) return std::nullopt;
  const unsigned short_size = static_cast<unsigned char>(header[1]) & 0x7fU;
  if (short_size < 126) return short_size;
  if (header.size() < (short_size == 126 ? 4U : 10U)) return std::nullopt;
  uint64_t size = 0;
  for (const char byte : header.substr(2)) size = size << 8 | static_cast<unsigned char>(byte);
  return size;
}

}  // namespace

Scrubber::Scrubber(std::vector<Substitution> substitutions) : substitutions_(std::move(substitutions)) {
  // The longest first, in case one value holds another.
  std::ranges::sort(substitutions_, std::greater{}, [](const Substitution& one) { return one.real.size(); });
  const auto allow = [&](std::string_view characters) {
    for (const char c : characters) alphabet_.set(static_cast<unsigned char>(c));
  };
  allow("0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ+/=");
  for (auto& [real, shown] : substitutions_) {
    shown.resize(real.size(), 'x');
    allow(real);  // Adds only punctuation, which the placeholder shows anyway.
    overlap_ = std::max(overlap_, real.size() - 1);
  }
}

void Scrubber::scrub(std::string& whole_text) const {
  char* const end = whole_text.data() + whole_text.size();
  for (const auto& [real, shown] : substitutions_) {
    char* at = whole_text.data();
    while ((at = static_cast<char*>(::memmem(at, end - at, real.data(), real.size()))) != nullptr)
      at = std::ranges::copy(shown, at).out;
  }
}

std::string Scrubber::feed(std::string_view piece) {
  window_ += piece;
  scrub(window_);
  size_t safe = window_.size();
  while (safe > released_ && window_.size() - safe < overlap_ &&
         alphabet_[static_cast<unsigned char>(window_[safe - 1])])
    --safe;
  return release(safe);
}

std::string Scrubber::flush() { return release(window_.size()); }

std::string Scrubber::release(size_t up_to) {
  std::string ready = window_.substr(released_, up_to - released_);
  const size_t dropped = window_.size() - std::min(window_.size(), overlap_);
  window_.erase(0, dropped);
  released_ = up_to - dropped;
  return ready;
}

std::string FrameScrubber::feed(std::string_view piece) {
  std::string ready;
  while (!piece.empty()) {
    const std::string_view part = piece.substr(0, std::max<uint64_t>(payload_left_, 1));
    piece.remove_prefix(part.size());
    if (payload_left_ > 0) {
      ready += payloads_.feed(part);
      payload_left_ -= part.size();
      if (payload_left_ == 0) ready += payloads_.flush();
    } else if (const auto size = payload_size(header_ += part)) {
      ready += header_;
      header_.clear();
      payload_left_ = *size;
    }
  }
  return ready;
}

}  // namespace bulkhead::egress
