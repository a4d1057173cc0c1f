#pragma once

#include <string>
#include <string_view>
#include <vector>

// Takes credentials out of text that is to be recorded. Unlike masking.h it leaves no digest, from which a
// weak password could be found again, and it would rather take too much.
namespace bulkhead::credentials {

inline constexpr std::string_view kRedacted = "[redacted]";

struct Stretch {
  size_t begin = 0;
  size_t size = 0;
};

// Random-looking words, private keys, URLs' passwords, and what follows a name such as `password=`.
std::vector<Stretch> credential_stretches(std::string_view text);

// The first `limit` bytes of `text`, with kRedacted in place of each stretch. They may overlap.
std::string redact(std::string_view text, std::vector<Stretch> stretches, size_t limit);

}  // namespace bulkhead::credentials
