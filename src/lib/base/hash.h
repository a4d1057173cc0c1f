#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "lib/base/result.h"

namespace bulkhead {

// Opens no file and loads no provider, so it works in a confined process. Digests are 32 raw bytes.
class Sha256 {
 public:
  Sha256();
  Sha256& update(std::string_view bytes);
  std::string finish();

 private:
  alignas(8) std::array<unsigned char, 112> context_{};  // OpenSSL's, kept out of this header.
};

// HMAC-SHA-256 with the key prepared once.
class Hmac {
 public:
  explicit Hmac(std::string_view key);
  std::string sign(std::string_view first, std::string_view second = {}) const;

 private:
  Sha256 inner_;
  Sha256 outer_;
};

std::string sha256(std::string_view bytes);

// Of all that is left to read. `name` is the file's in an error.
Result<std::string> sha256_of_file(int fd, std::string_view name);

bool equal_in_constant_time(std::string_view left, std::string_view right);

// From the kernel; aborts rather than return anything weaker.
std::string random_bytes(size_t count);

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);
std::string to_base64(std::string_view bytes);
std::string to_base64url(std::string_view bytes);               // Unpadded.
std::optional<std::string> from_base64(std::string_view text);  // Either alphabet, padded or not.

}  // namespace bulkhead
