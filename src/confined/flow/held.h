#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/base/hash.h"
#include "model/flow/state.h"

// Credentials that bulkhead holds for the session's servers. Gates know them only by keyed digests.
namespace bulkhead::flow {

// Records `value`, plain and as the usual encodings spell it, if it is long and random.
Result<> hold_credential(const State& state, size_t member, std::string_view value);

struct HeldOccurrence {
  size_t begin;
  size_t length;
  std::vector<size_t> owners;  // The members that hold it.
};

class HeldCredentials {
 public:
  explicit HeldCredentials(const State& state) : header_(state.header()), hmac_(key_bytes(header_)) {}

  bool empty() const { return header_.held_count.load(std::memory_order_relaxed) == 0; }

  // In order of their beginnings. They may overlap.
  std::vector<HeldOccurrence> find(std::string_view text);

  // `text` with a mark in place of each, or nothing if there is none.
  std::optional<std::string> redact(std::string_view text);

 private:
  void catch_up();
  void confirm(std::string_view text, size_t middle, uint16_t filter,
               std::vector<HeldOccurrence>& found) const;

  const SessionHeader& header_;
  Hmac hmac_;
  size_t known_ = 0;
  std::vector<uint64_t> filters_;  // A bit for each value of HeldPrint::filter that is in use.
};

// Whether `text` holds a mark that redact() made, in this session or another.
bool has_redaction_mark(std::string_view text);

}  // namespace bulkhead::flow
