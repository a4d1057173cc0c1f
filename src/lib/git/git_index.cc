// The format is that of gitformat-index(5).
#include "lib/git/git_index.h"

// The EVP interface would load a provider.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

#include "lib/base/hash.h"

namespace bulkhead::git {
namespace {

constexpr size_t kHeaderSize = 12;
constexpr size_t kModeOffset = 24;
constexpr size_t kIdOffset = 40;
constexpr uint32_t kHasMoreFlags = 0x4000;
constexpr size_t kLengthMask = 0xfff;  // Longer names have this as their length.

uint32_t big_endian_at(std::string_view bytes, size_t offset, size_t size) {
  uint32_t number = 0;
  for (const unsigned char byte : bytes.substr(offset, size)) number = (number << 8) | byte;
  return number;
}

// In version 4, a name starts with how many bytes to drop from the end of the one before.
bool shorten_name(std::string& name, std::string_view entry, size_t& offset) {
  for (size_t dropped = 0; offset < entry.size() && dropped <= name.size(); dropped = (dropped + 1) << 7) {
    const auto byte = static_cast<unsigned char>(entry[offset++]);
    dropped += byte & 0x7f;
    if (byte >= 0x80) continue;
    if (dropped > name.size()) return false;
    name.resize(name.size() - dropped);
    return true;
  }
  return false;
}

// Calls `visit` with each name and the fields before it, until that returns false. Returns what follows the
// entries, if it got that far.
template <typename Visit>
std::optional<std::string_view> walk_entries(std::string_view index, size_t id_size, const Visit& visit) {
  if (index.size() < kHeaderSize || !index.starts_with("DIRC")) return std::nullopt;
  if (const uint32_t version = big_endian_at(index, 4, 4); version < 2 || version > 4) return std::nullopt;
  const bool shares_prefixes = big_endian_at(index, 4, 4) == 4;
  std::string_view rest = index.substr(kHeaderSize);
  std::string name;
  for (uint32_t left = big_endian_at(index, 8, 4); left > 0; --left) {
    if (rest.size() <= kIdOffset + id_size + 2) return std::nullopt;
    const uint32_t flags = big_endian_at(rest, kIdOffset + id_size, 2);
    size_t start = kIdOffset + id_size + ((flags & kHasMoreFlags) != 0 ? 4 : 2);
    const std::string_view fields = rest.substr(0, start);
    if (!shares_prefixes) {
      name.clear();
    } else if (!shorten_name(name, rest, start)) {
      return std::nullopt;
    }
    const size_t end = rest.find('\0', start);
    if (end == std::string_view::npos) return std::nullopt;
    name += rest.substr(start, end - start);
    if (std::min(name.size(), kLengthMask) != (flags & kLengthMask) || !visit(name, fields))
      return std::nullopt;
    // Before version 4, entries are padded to a multiple of eight bytes.
    rest.remove_prefix(std::min(shares_prefixes ? end + 1 : (end + 8) / 8 * 8, rest.size()));
  }
  return rest;
}

std::optional<IndexEntry> find_entry(std::string_view index, std::string_view path, size_t id_size) {
  std::optional<IndexEntry> found;
  walk_entries(index, id_size, [&](std::string_view name, std::string_view fields) {
    if (name == path) {
      found = IndexEntry{.is_regular_file = big_endian_at(fields, kModeOffset, 4) >> 12 == 010,
                         .object_id = fields.substr(kIdOffset, id_size)};
    }
    return !found;
  });
  return found;
}

// Zero if the entries can be read with neither.
size_t id_size_of(std::string_view index) {
  for (const size_t size : {SHA_DIGEST_LENGTH, SHA256_DIGEST_LENGTH}) {
    if (walk_entries(index, size, [](std::string_view, std::string_view) { return true; })) return size;
  }
  return 0;
}

}  // namespace

std::optional<IndexEntry> find_in_index(std::string_view index, std::string_view path) {
  // An index does not name its hash. With the wrong size, a name soon differs from its recorded length.
  const auto entry = find_entry(index, path, SHA_DIGEST_LENGTH);
  return entry ? entry : find_entry(index, path, SHA256_DIGEST_LENGTH);
}

void each_path_in_index(std::string_view index, const std::function<void(std::string_view)>& visit) {
  const size_t id_size = id_size_of(index);
  if (id_size == 0) return;
  walk_entries(index, id_size, [&](std::string_view name, std::string_view /*fields*/) {
    visit(name);
    return true;
  });
}

std::string digest_of_index(std::string_view index) {
  const size_t id_size = id_size_of(index);
  if (id_size == 0) return "";
  Sha256 digest;
  const auto add = [&](std::string_view name, std::string_view fields) {
    digest.update(fields.substr(kModeOffset, 4)).update(fields.substr(kIdOffset));
    digest.update(name).update(std::string(1, '\0'));
    return true;
  };
  // Extensions follow, each with a name and a size. "link" says that more entries are in another file.
  for (std::string_view rest = walk_entries(index, id_size, add).value_or(""); rest.size() >= id_size + 8;) {
    if (rest.starts_with("link")) return "";
    rest.remove_prefix(std::min(size_t{8} + big_endian_at(rest, 4, 4), rest.size()));
  }
  return digest.finish();
}

bool is_id_of_blob(std::string_view object_id, std::string_view content) {
  const std::string header = "blob " + std::to_string(content.size()) + '\0';
  if (object_id.size() == SHA256_DIGEST_LENGTH)
    return equal_in_constant_time(object_id, Sha256().update(header).update(content).finish());
  SHA_CTX context;
  SHA1_Init(&context);
  SHA1_Update(&context, header.data(), header.size());
  SHA1_Update(&context, content.data(), content.size());
  std::array<char, SHA_DIGEST_LENGTH> digest{};
  SHA1_Final(reinterpret_cast<unsigned char*>(digest.data()), &context);
  return equal_in_constant_time(object_id, {digest.data(), digest.size()});
}

}  // namespace bulkhead::git
