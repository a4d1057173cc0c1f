#include "host/state/state_key.h"

#include <gtest/gtest.h>

#include "lib/base/hash.h"
#include "support/scratch.h"

namespace bulkhead::state {
namespace {

TEST(Sealer, OpensOnlyWhatItSealedForThatName) {
  const Sealer sealer(random_bytes(32));
  for (const std::string& value : {std::string(), std::string("a\0b", 3)}) {
    const std::string sealed = sealer.seal("name", value).value();
    EXPECT_EQ(sealer.open("name", sealed), value);
    EXPECT_NE(sealer.seal("name", value).value(), sealed);
    EXPECT_FALSE(sealer.open("other", sealed));
    EXPECT_FALSE(Sealer(random_bytes(32)).open("name", sealed));
    for (size_t at = 0; at < sealed.size(); ++at) {
      std::string changed = sealed;
      changed[at] ^= 1;
      EXPECT_FALSE(sealer.open("name", changed));
      EXPECT_FALSE(sealer.open("name", sealed.substr(0, at)));
    }
  }
}

// Made with Node.js's HKDF and AES-GCM. Every later release must open it.
TEST(Sealer, OpensVersionOne) {
  const testing::Scratch scratch;
  const std::string file = scratch.write("key", "0123456789abcdefghijklmnopqrstuv\n");
  const std::string sealed =
      from_hex("0100bb0eb0b773dfff94833f888762c720bf1bb3dfbacf8c6263445b27e2a35b54b37e92987a00c3b535d97b4a")
          .value();
  EXPECT_EQ(Sealer(derive_key(file, "documents").value()).open("pins/s", sealed), "kept");
  EXPECT_FALSE(Sealer(derive_key(file, "link").value()).open("pins/s", sealed));
}

}  // namespace
}  // namespace bulkhead::state
