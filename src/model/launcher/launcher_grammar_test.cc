// Commands on which a server's identity, its package and its code must agree.
#include "model/launcher/launcher_grammar.h"

#include <set>

#include "model/launcher/identity.h"
#include "model/launcher/launched_code.h"
#include "model/launcher/package_request.h"
#include "support/scratch.h"

namespace bulkhead::launcher {
namespace {

using ::testing::HasSubstr;

Strings words_of(std::string_view line) {
  const auto words = split(line, ' ');
  return {words.begin(), words.end()};
}

std::string identity_of(std::string_view line) { return profiles::identify(words_of(line)).name; }

std::string package_of(std::string_view line) {
  const auto request = packages::parse_request(words_of(line));
  if (!request) return request.error().message;
  return *request ? (*request)->specs.front() : "none";
}

std::string shell_option_of(std::string_view line) {
  const auto found = find_shell_script(words_of(line));
  return found ? words_of(line).at(found->option) : "none";
}

TEST(LauncherTable, NamesNoOptionTwice) {
  for (const Launcher& launcher : all_launchers()) {
    std::set<std::string_view> seen;
    for (const Option& option : launcher.options) {
      for (const auto name : split(option.names, ' ')) EXPECT_TRUE(seen.insert(name).second) << name;
    }
  }
}

TEST(LauncherGrammar, EverySpellingOfAnOptionMeansTheSame) {
  for (const char* line : {"npx --yes --silent a", "npx -s a", "npx -yq a", "npx --y a", "npx -yp a b"}) {
    EXPECT_EQ(identity_of(line), "npm:a") << line;
    EXPECT_EQ(package_of(line), "a") << line;
  }
  for (const char* line : {"uvx --with b --no-cache a", "uvx -w b a", "uvx -n a", "uvx -qp 3.12 a"}) {
    EXPECT_EQ(identity_of(line), "pypi:a") << line;
    EXPECT_EQ(package_of(line), "a") << line;
  }
  EXPECT_EQ(identity_of("npx -fy a"), "");
  EXPECT_EQ(identity_of("uvx -i https://index.example a"), "");
}

TEST(LauncherGrammar, OptionsEndAtTheSeparator) {
  EXPECT_EQ(identity_of("npx -y -- a"), "npm:a");
  EXPECT_EQ(identity_of("npx -- -y a"), "");
  EXPECT_THAT(package_of("npx -- -y a"), HasSubstr("not a package"));
  EXPECT_EQ(find_code_arguments(words_of("node -- -e.js")).script, 2U);
  EXPECT_EQ(find_code_arguments(words_of("node -e.js")).script, 0U);
}

TEST(LauncherGrammar, SpecIsAnOptionOfPipxAlone) {
  EXPECT_EQ(identity_of("pipx run --spec a b"), "pypi:a");
  EXPECT_EQ(identity_of("uvx --spec a b"), "");
  EXPECT_THAT(package_of("uvx --spec a b"), HasSubstr("does not know the flag --spec"));
}

TEST(LauncherGrammar, APackageHasOneName) {
  EXPECT_EQ(identity_of("uvx My.Tool_x==1"), "pypi:my-tool-x");
  EXPECT_EQ(identity_of("npx @a/b@1"), "npm:@a/b");
  for (const char* line : {"npx ./a", "npx a/b", "uvx ."}) EXPECT_EQ(identity_of(line), "") << line;
}

TEST(LauncherGrammar, AnInterpretersIdentityIsThatOfItsCode) {
  for (const char* line : {"python3 -m a", "python3 -u -m a", "python3 -um a", "python3 -ma", "pypy3 -m a"}) {
    EXPECT_EQ(identity_of(line), "python:a") << line;
    EXPECT_EQ(find_code_arguments(words_of(line)).module, "a") << line;
    EXPECT_EQ(profiles::identify(words_of(line)).first_argument, words_of(line).size()) << line;
  }
  EXPECT_EQ(identity_of("python-other -m a"), "program:python-other");
  EXPECT_EQ(identity_of("node --no-warnings /node_modules/a/index.js"), "npm:a");
  EXPECT_EQ(identity_of("node --require=/node_modules/a/index.js other.js"), "program:node");
  EXPECT_EQ(identity_of("node -r ./other.js /node_modules/a/index.js"), "program:node");
}

TEST(LauncherGrammar, AShellsScriptIsFoundInAnyRunOfLetters) {
  EXPECT_EQ(shell_option_of("env A=1 bash -lc script"), "-lc");
  EXPECT_EQ(shell_option_of("bash -ce script"), "-ce");
  EXPECT_EQ(shell_option_of("cmd /d /c script"), "/c");
  EXPECT_EQ(shell_option_of("bash start.sh -cp a"), "none");
  EXPECT_EQ(shell_option_of("server -c config"), "none");
}

// The launcher itself reads each of these otherwise, but a change would alter what existing locks pin.
TEST(LauncherGrammar, KeepsTheReadingsThatLocksDependOn) {
  EXPECT_EQ(package_of("uv -q tool run a"), "none");
  EXPECT_EQ(package_of("npm --yes exec a"), "none");
  EXPECT_EQ(package_of("npm exec -p a b"), "a");
  EXPECT_EQ(package_of("npm exec -- -y a"), "a");
  EXPECT_EQ(find_inner_command(words_of("uv run -qp 3.12 a.py")).value().command.front(), "3.12");
  EXPECT_EQ(find_inner_command(words_of("uv run -q -p 3.12 a.py")).value().command.back(), "a.py");
  EXPECT_TRUE(find_code_arguments(words_of("node --require=./a.js b.js")).preloaded.empty());
}

}  // namespace
}  // namespace bulkhead::launcher
