#include "host/state/state_key.h"

#include <openssl/evp.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <array>
#include <memory>
#include <set>
#include <utility>

#include "lib/base/files.h"
#include "lib/base/hash.h"
#include "lib/base/process.h"
#include "lib/base/text_file.h"
#include "lib/ipc/channel.h"

namespace bulkhead::state {
namespace {

constexpr size_t kShortestKey = 32;
constexpr size_t kFewestDistinctCharacters = 8;
constexpr size_t kLargestKeyFile = 16 << 10;

// A sealed value is this version, a random salt, the AES-256-GCM ciphertext, and its tag.
constexpr char kSealVersion = 1;
constexpr size_t kHeaderSize = 1 + 24;
constexpr int kTagSize = 16;

Result<std::string> read_key(const std::string& path) {
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode))
    return fail_usage("the state's key must be in a regular file, and {} is not one", path);
  const auto bytes = read_file(path, kLargestKeyFile);
  if (!bytes) return fail_as(Fault::usage, bytes.error());
  // An editor's line ends and byte order mark must not make it another key.
  const auto decoded = decode_text(*bytes);
  std::string key = decoded ? replace_all(trim(decoded->text), "\r\n", "\n") : "";
  if (key.size() < kShortestKey || std::set(key.begin(), key.end()).size() < kFewestDistinctCharacters) {
    return fail_usage(
        "{} must hold at least {} random characters, as text; make it with `openssl rand -base64 32`", path,
        kShortestKey);
  }
  return key;
}

// HKDF-SHA-256 (RFC 5869), for one block.
Result<std::string> derive_here(const std::string& key_file, std::string_view purpose) {
  return Hmac(Hmac("bulkhead state 1").sign(TRY(read_key(key_file)))).sign(purpose, "\1");
}

const unsigned char* octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

// Each value has a key of its own, made from its salt. So the nonce can be fixed, and GCM's limit on the
// number of random nonces under one key does not apply.
std::optional<std::string> apply_cipher(bool encrypts, std::string_view key, std::string_view header,
                                        std::string_view name, std::string_view input, std::string& tag) {
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> owner(EVP_CIPHER_CTX_new(),
                                                                         EVP_CIPHER_CTX_free);
  EVP_CIPHER_CTX* cipher = owner.get();
  const std::string own_key = Hmac(key).sign(header);
  const std::array<unsigned char, 12> nonce{};
  std::string output(input.size(), '\0');
  auto* into = reinterpret_cast<unsigned char*>(output.data());
  int size = 0;
  const bool done =
      cipher != nullptr && std::in_range<int>(input.size()) &&
      EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), nullptr, octets(own_key), nonce.data(),
                        encrypts ? 1 : 0) == 1 &&
      EVP_CipherUpdate(cipher, nullptr, &size, octets(name), static_cast<int>(name.size())) == 1 &&
      EVP_CipherUpdate(cipher, into, &size, octets(input), static_cast<int>(input.size())) == 1 &&
      (encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, kTagSize, tag.data()) == 1) &&
      EVP_CipherFinal_ex(cipher, into, &size) == 1 &&
      (!encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, kTagSize, tag.data()) == 1);
  return done ? std::optional(std::move(output)) : std::nullopt;
}

}  // namespace

Result<std::string> derive_key(const std::string& key_file, std::string_view purpose) {
  auto channels = TRY(ipc::Channel::make_pair());
  ipc::Channel& theirs = channels.second;
  const Process reader = TRY(fork_process({theirs.fd()}, [&] {
    ::prctl(PR_SET_DUMPABLE, 0);
    return theirs.send<Result<std::string>>(derive_here(key_file, purpose)) ? 0 : 1;
  }));
  theirs.close();
  return TRY(channels.first.receive<Result<std::string>>());
}

Result<std::string> Sealer::seal(std::string_view name, std::string_view value) const {
  const std::string header = kSealVersion + random_bytes(kHeaderSize - 1);
  std::string tag(kTagSize, '\0');
  const auto ciphertext = apply_cipher(true, key_, header, name, value, tag);
  if (!ciphertext) return fail("cannot encrypt {}", visible(name));
  return header + *ciphertext + tag;
}

std::optional<std::string> Sealer::open(std::string_view name, std::string_view sealed) const {
  if (sealed.size() < kHeaderSize + kTagSize || sealed[0] != kSealVersion) return std::nullopt;
  std::string tag(sealed.substr(sealed.size() - kTagSize));
  return apply_cipher(false, key_, sealed.substr(0, kHeaderSize), name,
                      sealed.substr(kHeaderSize, sealed.size() - kHeaderSize - kTagSize), tag);
}

}  // namespace bulkhead::state
