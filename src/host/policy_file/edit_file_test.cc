#include "host/policy_file/edit_file.h"

#include "lib/base/text_file.h"
#include "model/policy/policy_edit.h"
#include "support/scratch.h"

namespace bulkhead::policy {
namespace {

using testing::error_of;
using ::testing::HasSubstr;
using testing::must;

TEST(Edit, KeepsTheEncodingAndLeavesTheFileAloneOnAnError) {
  const testing::Scratch scratch;
  const std::string bytes = encode_text({"# é\r\n", Encoding::utf16_little, true});
  const std::string path = scratch.write("policy.toml", bytes);
  const auto add = [](const Entry& entry) {
    return [=](std::string_view text) { return with_entry(text, entry); };
  };

  EXPECT_THAT(
      error_of(edit_file(path, add({.name = "s", .backend = policy::Local{{"x"}}, .read = {"relative"}}))),
      HasSubstr("s.read"));
  EXPECT_EQ(must(read_file(path)), bytes);
  must(edit_file(path, add({.name = "s", .backend = policy::Local{{"x"}}})));
  EXPECT_EQ(must(read_file(path)),
            encode_text({"# é\r\n\r\n[servers.s]\r\ncommand = [\"x\"]\r\n", Encoding::utf16_little, true}));
  must(edit_file(scratch.path("new/policy.toml"), add({.name = "s", .backend = policy::Local{{"x"}}})));
  EXPECT_THAT(must(read_file(scratch.path("new/policy.toml"))), ::testing::StartsWith("version = 1\n"));
}

}  // namespace
}  // namespace bulkhead::policy
