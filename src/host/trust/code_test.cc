#include "host/trust/code.h"

#include <array>

#include "support/sample_tree.h"
#include "support/scratch.h"

namespace bulkhead::trust {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::must;

class CodeDigest : public ::testing::Test {
 protected:
  Result<CodeSurvey> survey() const { return CodeSurvey::take(root, caller); }

  testing::Scratch scratch;
  std::string root = testing::write_sample_tree(scratch);
  std::array<char*, 1> no_variables{};
  Caller caller{Environment(no_variables.data()), {.state = scratch.path("state")}};
};

TEST_F(CodeDigest, IsTheOneThatTheFirstReleaseMade) {
  EXPECT_EQ(must(survey()).digest(), "tree:a29ec0ca375c64578bc9505ff060123b867f880cb956db707d9cd78129fbb2df");
}

TEST_F(CodeDigest, ChangesWithCodeAndNotWithData) {
  const CodeSurvey approved = must(survey());
  approved.keep_record();
  for (const char* data : {"srv/notes.txt", "srv/LICENSE", "srv/.git/hook.sh"})
    scratch.write(data, "changed");
  EXPECT_EQ(must(survey()).digest(), approved.digest());
  scratch.write("srv/lib/a.js", "changed");
  EXPECT_THAT(must(survey()).changes_since(approved.digest()),
              ElementsAre("changed lib/a.js", "changed link.js"));
}

TEST_F(CodeDigest, RefusesATreeThatIsTooDeep) {
  std::string folder = root;
  for (int depth = 0; depth < 64; ++depth) folder += "/d";
  must(make_folders(folder));
  EXPECT_TRUE(survey());
  must(make_folders(folder + "/d"));
  EXPECT_THAT(testing::error_of(survey()), HasSubstr("holds too much to pin"));
}

}  // namespace
}  // namespace bulkhead::trust
