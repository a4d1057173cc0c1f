#include "model/launcher/package_request.h"

#include "support/scratch.h"

namespace bulkhead::packages {
namespace {

using ::testing::HasSubstr;

// As "specs | program | arguments".
std::string understood(std::string_view line) {
  Strings command;
  for (const auto word : split(line, ' ')) command.emplace_back(word);
  const auto request = parse_request(command);
  if (!request || !*request) return request ? "not ours" : request.error().message;
  return fmt::format("{} | {} | {}", join((*request)->identity(), " "), (*request)->program,
                     join((*request)->arguments, " "));
}

TEST(Request, UnderstandsNpx) {
  EXPECT_EQ(understood("npx -y @a/b@latest --port 1 -- x"), "@a/b@latest |  | --port 1 -- x");
  EXPECT_EQ(understood("/opt/bin/npx --yes -q --registry http://r.example a@^1"), "a@^1 |  | ");
  EXPECT_EQ(understood("npx -yp a --package=b@2 --ignore-scripts tool -p"),
            "a b@2 --ignore-scripts=true | tool | -p");
  EXPECT_EQ(understood("npx --y -- a@npm:b@1"), "a@npm:b@1 |  | ");
  EXPECT_EQ(understood("npm exec --yes a -- --flag"), "a |  | --flag");
}

TEST(Request, UnderstandsUvx) {
  EXPECT_EQ(understood("uvx mcp-server-git@latest -r ."), "mcp-server-git | mcp-server-git | -r .");
  EXPECT_EQ(understood("uvx a.b[x]@1.2"), "a.b[x]==1.2 | a.b | ");
  EXPECT_EQ(understood("uv tool run -p 3.12 --with b>=1,<2,c[x,y] --from a==1 run"),
            "a==1 b>=1,<2 c[x,y] --python=3.12 | run | ");
  EXPECT_EQ(understood("uvx --from git+https://git.example/a@v1 a"), "git+https://git.example/a@v1 | a | ");
}

TEST(Request, LeavesAloneWhatInstallsNothing) {
  for (const char* line :
       {"node a.js", "npx", "npx ./a", "npx --no-install a", "npm start", "uv run a", "uvx --from . a"}) {
    EXPECT_EQ(understood(line), "not ours") << line;
  }
}

TEST(Request, ExplainsWhatItCannotFollow) {
  EXPECT_THAT(understood("npx -c ls"), HasSubstr("does not know the flag -c"));
  EXPECT_THAT(understood("uvx --from git+https://t0ken@git.example/a a"), HasSubstr("no user name"));
  EXPECT_THAT(understood("uvx --from"), HasSubstr("--from needs a value"));
  EXPECT_THAT(understood("uvx --with=--index-url=x a"), HasSubstr("not a Python requirement"));
  for (const char* line :
       {"npx github:a/b", "npx a/b", "npx a@https://x.example/a.tgz", "npx @a/../b", "npx -p=-x a"}) {
    EXPECT_THAT(understood(line), HasSubstr("not a package in a registry")) << line;
  }
}

}  // namespace
}  // namespace bulkhead::packages
