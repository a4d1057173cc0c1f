#include "host/plan/compile.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "host/plan/interpreters.h"
#include "host/plan/plan_builder.h"
#include "model/policy/tool_rules.h"
#include "support/scratch.h"

namespace bulkhead::plan {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::must;
using ::testing::Not;

enum class Reach { none, read, write };

// A user whose home is a scratch folder, working in ~/project. Relative paths here are from that home.
class Compile : public ::testing::Test {
 protected:
  Compile() {
    write("project/file");
    write("docs/file");
  }

  std::string at(std::string_view name) const { return join_path(home, name); }
  std::string write(std::string_view name, std::string_view bytes = "", mode_t mode = 0644) const {
    return scratch.write(at(name), bytes, mode);
  }
  void link(std::string_view name, const std::string& text) const {
    ASSERT_EQ(::symlink(text.c_str(), at(name).c_str()), 0);
  }
  void use_landlock() { entry.local()->isolation = policy::Isolation::landlock; }

  Caller caller() {
    pointers_.clear();
    for (std::string& variable : variables) pointers_.push_back(variable.data());
    pointers_.push_back(nullptr);
    return {Environment(pointers_.data()),
            {home, at(".config/bulkhead"), at(".local/state/bulkhead"), at(".cache/bulkhead"),
             scratch.path("run")},
            working_folder,
            executable,
            at(".config/bulkhead/policy.toml")};
  }

  sandbox::Plan compiled() { return must(compile(entry, caller(), launch)); }
  std::string refusal() { return testing::error_of(compile(entry, caller(), launch)); }
  Code code() { return must(find_code(entry, caller(), launch)); }

  // What the sandbox can do with the host's own file.
  Reach reach(std::string_view name) {
    const sandbox::Plan plan = compiled();
    const Mount* mount = sandbox::mount_at(plan, at(name));
    if (mount == nullptr || mount->source != mount->target) return Reach::none;
    return mount->kind == Mount::Kind::write ? Reach::write : Reach::read;
  }

  static constexpr const char* kAccepted = "(succeeded)";

  testing::Scratch scratch;
  std::string home = scratch.path("home");
  std::string working_folder = at("project");
  std::string executable = write("apps/bin/bulkhead");
  Strings variables{"PATH=/usr/bin:/bin", "USER=ann"};
  policy::Entry entry{.name = "s", .backend = policy::Local{{"true"}}};
  Launch launch;

 private:
  std::vector<char*> pointers_;
};

TEST_F(Compile, WithNoGrantsOnlyTheSystemIsVisible) {
  EXPECT_EQ(reach("/usr/bin"), Reach::read);
  for (const char* name : {"project/file", "docs/file", "/etc/shadow", "/tmp"})
    EXPECT_EQ(reach(name), Reach::none);
  const sandbox::Plan plan = compiled();
  EXPECT_EQ(plan.tier, sandbox::Tier::namespaces);
  EXPECT_EQ(plan.working_folder, home);
  EXPECT_FALSE(plan.network.unfiltered);
}

TEST_F(Compile, GrantsShowWhatTheyNameAndNoSibling) {
  write("docs-private/file");
  write("project/vendor/file");
  entry.read = {"~/docs", "vendor"};
  entry.write = {"${workspace}"};
  EXPECT_EQ(reach("docs/file"), Reach::read);
  EXPECT_EQ(reach("project/file"), Reach::write);
  EXPECT_EQ(reach("project/vendor/file"), Reach::read);
  EXPECT_EQ(reach("docs-private/file"), Reach::none);
  EXPECT_EQ(compiled().working_folder, at("project"));
}

TEST_F(Compile, AMissingPathIsRefusedUnlessItIsAFolderToCreate) {
  entry.write = {"~/new"};
  EXPECT_THAT(refusal(), HasSubstr("cannot grant ~/new"));
  entry.write = {"~/new/"};
  code();
  EXPECT_FALSE(path_exists(at("new")));
  EXPECT_EQ(reach("new"), Reach::write);
}

TEST_F(Compile, TheKernelsControlsCannotBeGranted) {
  for (const char* path : {"/proc", "/dev", "/sys"}) {
    entry.write = {path};
    EXPECT_THAT(refusal(), HasSubstr("control of the host's processes or devices")) << path;
  }
  entry.write = {};
  entry.read = {"/sys/devices/system/cpu"};
  EXPECT_EQ(refusal(), kAccepted);
}

TEST_F(Compile, TheWorkspaceIsNeverTheHome) {
  entry.write = {"${workspace}"};
  EXPECT_EQ(refusal(), kAccepted);
  working_folder = home;
  EXPECT_THAT(refusal(), HasSubstr("Start the client in a project"));
  entry.write = {"${workspace}/docs"};
  EXPECT_EQ(reach("docs/file"), Reach::none);
  launch.workspace = "project/absent";
  EXPECT_THAT(refusal(), HasSubstr("is not a folder"));
}

TEST_F(Compile, ASymlinkIsFollowedUnlessAServerCouldHaveMadeIt) {
  link("project/notes", "../docs");
  entry.read = {"~/project/notes"};
  EXPECT_EQ(reach("docs/file"), Reach::read);
  EXPECT_THAT(compiled().mounts, Contains(Mount{Mount::Kind::link, "../docs", at("project/notes")}));

  policy::Policy policy;
  policy.servers.push_back({.name = "other", .write = {"~/project"}});
  launch.policy = &policy;
  EXPECT_THAT(refusal(), HasSubstr("through the symlink ~/project/notes"));
  entry.read.emplace_back("~/docs");
  EXPECT_EQ(refusal(), kAccepted);
}

TEST_F(Compile, ASocketNeedsItsOwnKeyAndTheDefaultTier) {
  const Fd socket(::socket(AF_UNIX, SOCK_STREAM, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  at("socket").copy(address.sun_path, sizeof address.sun_path - 1);
  ASSERT_EQ(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  entry.read = {"~/socket"};
  EXPECT_THAT(refusal(), HasSubstr("name it in `sockets`"));
  entry.read = {};
  entry.sockets = {"~/docs/file"};
  EXPECT_THAT(refusal(), HasSubstr("no socket is there"));
  entry.sockets = {"~/socket"};
  EXPECT_THAT(compiled().mounts, Contains(Mount{Mount::Kind::socket, at("socket"), at("socket")}));
  use_landlock();
  EXPECT_THAT(refusal(), HasSubstr("allows no unix sockets"));
}

TEST_F(Compile, TheHomeLastsOnlyWithAKey) {
  EXPECT_THAT(compiled().mounts, Contains(Mount{Mount::Kind::scratch, "", home}));
  launch.home_key = "s";
  EXPECT_THAT(compiled().mounts,
              Contains(Mount{Mount::Kind::storage, at(".local/state/bulkhead/homes/s"), home}));
  EXPECT_EQ(parent_path(private_home(caller(), "../../escape")), at(".local/state/bulkhead/homes"));
}

TEST_F(Compile, CodeLeftInThePrivateHomeDoesNotLoad) {
  launch.home_key = "s";
  const auto leave = [&](const char* name) { return write(join_path(private_home(caller(), "s"), name)); };
  const Strings planted{leave(".bashrc"), leave("json.py")};
  const Strings kept{leave("notes.txt"), leave(".gitconfig")};
  entry.unprotect = {".gitconfig"};
  EXPECT_THAT(compiled().mounts, Contains(Mount{Mount::Kind::empty, "", at("node_modules")}));
  for (const std::string& path : planted) EXPECT_FALSE(path_exists(path)) << path;
  for (const std::string& path : kept) EXPECT_TRUE(path_exists(path)) << path;
}

TEST_F(Compile, OnlyNamedVariablesAndTheLocalePass) {
  variables = {"PATH=" + at("docs") + ":/usr/bin", "USER=ann", "LANG=C", "LC_TOKEN=x", "TOKEN=x", "PASSED=1"};
  entry.pass_env = {"PASSED"};
  entry.env = {{"DATA", "${workspace}/data"}, {"PROXY", "the entry's"}};
  launch.variables = {{"PROXY", "the launch's"}};
  const sandbox::Plan plan = compiled();
  EXPECT_THAT(plan.variables, ::testing::UnorderedElementsAre(
                                  "HOME=" + home, "USER=ann", ::testing::StartsWith("PATH=/usr/bin"),
                                  "LANG=C", "PASSED=1", "DATA=" + at("project/data"), "PROXY=the launch's"));
}

TEST_F(Compile, CredentialsAreHiddenUnlessGrantedByName) {
  write(".ssh/key");
  link(".ssh/linked", write("docs/linked-key"));
  entry.read = {"~"};
  EXPECT_EQ(reach("docs/file"), Reach::read);
  EXPECT_EQ(reach(".ssh/key"), Reach::none);
  EXPECT_EQ(reach("docs/linked-key"), Reach::none);
  EXPECT_EQ(reach(".aws/made-later"), Reach::none);
  entry.read.emplace_back("~/.ssh");
  EXPECT_EQ(reach(".ssh/key"), Reach::read);
}

TEST_F(Compile, ASecretsFileIsHiddenUnderEveryName) {
  ASSERT_EQ(::link(write("project/token").c_str(), at("project/alias").c_str()), 0);
  entry.write = {"~/project"};
  EXPECT_EQ(reach("project/alias"), Reach::write);
  entry.secrets = {{.name = "TOKEN", .from = "file:~/project/token"}};
  EXPECT_EQ(reach("project/token"), Reach::none);
  EXPECT_EQ(reach("project/alias"), Reach::none);
}

TEST_F(Compile, BulkheadsOwnFilesAreGuardedInsideAWideGrant) {
  entry.write = {"~"};
  EXPECT_EQ(reach("docs/file"), Reach::write);
  EXPECT_EQ(reach(".local/state/bulkhead/any"), Reach::none);
  EXPECT_EQ(reach(".cache/bulkhead/any"), Reach::none);
  EXPECT_EQ(reach(".config/bulkhead/policy.toml"), Reach::read);
  EXPECT_EQ(reach("apps/bin/bulkhead"), Reach::read);
  EXPECT_THAT(compiled().mounts, Contains(Mount{Mount::Kind::pin, "", at(".config")}));
}

TEST_F(Compile, BulkheadsOwnFilesCannotBeGrantedByName) {
  write(".local/state/bulkhead/file");
  write(".config/bulkhead/policy.toml");
  entry.read = {"~/.local/state/bulkhead/file"};
  EXPECT_THAT(refusal(), HasSubstr("holds bulkhead's own state"));
  entry.read = {"~/.config/bulkhead", "~/apps/bin"};
  EXPECT_EQ(refusal(), kAccepted);
  entry.read = {};
  entry.write = {"~/.config/bulkhead"};
  EXPECT_THAT(refusal(), HasSubstr("holds bulkhead's policy"));
  entry.write = {"~/apps/bin"};
  EXPECT_THAT(refusal(), HasSubstr("(bulkhead itself) would be writable"));
}

TEST_F(Compile, ProtectedFilesStayGuardedUntilUnprotected) {
  write("project/.env");
  write("project/hooks/pre-commit");
  write("project/.git/config", "[core]\n\thooksPath = hooks\n");
  entry.write = {"~/project"};
  EXPECT_EQ(reach("project/.env"), Reach::none);
  EXPECT_EQ(reach("project/.git/config"), Reach::read);
  EXPECT_EQ(reach("project/hooks/pre-commit"), Reach::read);
  write("project/.git/config", "[core]\n");
  entry.unprotect = {".env"};
  EXPECT_EQ(reach("project/.env"), Reach::write);
  EXPECT_EQ(reach("project/hooks/pre-commit"), Reach::write);
}

TEST_F(Compile, AToolsNarrowingTakesGrantsAway) {
  write("project/out/file");
  entry.read = {"~/docs"};
  entry.write = {"~/project"};
  EXPECT_EQ(reach("project/file"), Reach::write);
  EXPECT_FALSE(compiled().executables);
  entry = policy::narrowed(entry, {.read = Strings{}, .write = Strings{"~/project/out"}, .exec = Strings{}});
  EXPECT_EQ(reach("project/out/file"), Reach::write);
  EXPECT_NE(reach("project/file"), Reach::write);
  EXPECT_EQ(reach("docs/file"), Reach::none);
  const std::string loader = must(real_path(read_header("/usr/bin/true").loader));
  EXPECT_THAT(compiled().executables.value(), ElementsAre(must(real_path("/usr/bin/true")), loader));
}

TEST_F(Compile, AProgramMustBeInstalled) {
  entry.exec = Strings{"false"};
  EXPECT_EQ(refusal(), kAccepted);
  entry.exec = Strings{"no-such-program"};
  EXPECT_THAT(refusal(), HasSubstr("exec names no-such-program"));
  entry.set_command({"no-such-program"});
  EXPECT_THAT(refusal(), HasSubstr("cannot find the program"));
}

TEST_F(Compile, AScriptBringsItsPackageOnlyIfTheManifestNamesOne) {
  write("srv/data/file");
  write("srv/package.json", R"({"type":"module"})");
  entry.set_command({write("bin/node", "", 0755), write("srv/dist/main.js")});
  EXPECT_EQ(code().package, "");
  EXPECT_EQ(reach("srv/data/file"), Reach::none);
  write("srv/package.json", R"({"name":"srv"})");
  EXPECT_EQ(code().package, at("srv"));
  EXPECT_EQ(reach("srv/data/file"), Reach::read);
}

TEST_F(Compile, AVenvBringsItsBaseUnlessThatIsUnsafe) {
  entry.set_command({write("venv/bin/python", "", 0755)});
  const auto name_base = [&](const std::string& base) {
    write(base + "/lib/python3.12/os.py");
    write("venv/pyvenv.cfg", "home = " + at(base + "/bin"));
    return reach(base + "/lib/python3.12/os.py");
  };
  EXPECT_EQ(name_base("python"), Reach::read);
  EXPECT_EQ(name_base(".ssh"), Reach::none);
  EXPECT_EQ(name_base(".local"), Reach::none);
  entry.write = {"~/venv"};
  EXPECT_EQ(name_base("python"), Reach::none);
}

TEST_F(Compile, AnInterpreterThatAServerCouldHaveChosenNeedsAGrant) {
  entry.set_command({write("project/start", "#!" + write("docs/tool", "", 0755) + "\n", 0755)});
  EXPECT_EQ(reach("docs/tool"), Reach::read);
  entry.write = {"~/project"};
  EXPECT_THAT(refusal(), HasSubstr("a server could have chosen"));
  entry.read = {"~/docs"};
  EXPECT_EQ(refusal(), kAccepted);
}

TEST_F(Compile, TheLandlockTierUsesTheHostsOwnPaths) {
  use_landlock();
  entry.write = {"~/project"};
  launch.home_key = "s";
  EXPECT_EQ(reach("project/file"), Reach::write);
  EXPECT_EQ(reach("docs/file"), Reach::none);
  const sandbox::Plan plan = compiled();
  EXPECT_EQ(plan.tier, sandbox::Tier::landlock);
  EXPECT_EQ(variable_of(plan, "HOME"), private_home(caller(), "s"));
  EXPECT_THAT(plan.mounts, Not(Contains(::testing::Field(&Mount::kind, Mount::Kind::file))));
}

TEST_F(Compile, TheLandlockTierRefusesWhatOnlyMountsCanEnforce) {
  write("keys/token");
  write("project/vendor/file");
  const auto refusal_with_landlock = [&](const policy::Entry& grants) {
    entry = grants;
    entry.set_command({"true"});
    EXPECT_EQ(refusal(), kAccepted);
    use_landlock();
    return refusal();
  };
  EXPECT_THAT(refusal_with_landlock({.hosts = {"api.example"}}), HasSubstr("cannot enforce"));
  EXPECT_THAT(refusal_with_landlock({.read = {"~"}}), HasSubstr("cannot guard ~/.local/state/bulkhead"));
  EXPECT_THAT(refusal_with_landlock({.read = {"~/keys"}, .hide = {"token"}}),
              HasSubstr("cannot guard ~/keys/token"));
  EXPECT_THAT(refusal_with_landlock({.read = {"~/project/vendor"}, .write = {"~/project"}}),
              HasSubstr("cannot make ~/project/vendor read-only"));
  EXPECT_THAT(refusal_with_landlock({.write = {"~/project"}, .protect = {"vendor"}}),
              HasSubstr("cannot guard ~/project/vendor"));
  EXPECT_EQ(refusal_with_landlock({.read = {"~/keys"}}), kAccepted);
}

TEST_F(Compile, ResolvingGrantsCreatesNothing) {
  link("notes", "docs");
  entry.read = {"~/notes"};
  entry.write = {"~/new/"};
  const auto grants = must(resolve_grants(entry, caller(), launch));
  ASSERT_EQ(grants.size(), 2U);
  EXPECT_EQ(grants[0].resolved, at("docs"));
  EXPECT_THAT(grants[1].resolved, IsEmpty());
  EXPECT_FALSE(path_exists(at("new")));
}

}  // namespace
}  // namespace bulkhead::plan
