#include "host/manifests/manifest_reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "support/scratch.h"

namespace bulkhead::manifests {
namespace {

using ::testing::ElementsAre;
using testing::error_of;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::must;

std::string children() {
  return std::string(trim(must(read_file(fmt::format("/proc/self/task/{}/children", ::getpid())))));
}

class Manifests : public ::testing::Test {
 protected:
  template <typename Record>
  Result<Record> parse(Format format, std::string_view text, const std::string& name = {}) {
    return reader.parse<Record>(format, must(open_file(scratch.write("file", text), O_RDONLY)), name);
  }
  Strings names(Format format, std::string_view text, const std::string& name = {}) {
    return must(parse<Names>(format, text, name)).items;
  }

  testing::Scratch scratch;
  Reader reader;
};

TEST_F(Manifests, NoProcessStartsUnlessThereIsSomethingToParse) {
  ASSERT_EQ(::mkfifo(scratch.path("pipe").c_str(), 0600), 0);
  scratch.write("empty", "");
  scratch.write("huge", std::string((1 << 20) + 1, 'a'));
  for (const char* name : {"absent", "pipe", "empty", "huge", "."})
    EXPECT_THAT(must(reader.parse_if_present<Names>(Format::path_file, scratch.path(name))).items, IsEmpty());
  EXPECT_EQ(children(), "");
  EXPECT_THAT(must(reader.parse_if_present<Names>(Format::path_file, scratch.write("a", "a"))).items,
              ElementsAre("a"));
}

TEST_F(Manifests, OneConfinedProcessServesEveryFileAndEndsWithTheReader) {
  names(Format::path_file, "a");
  const std::string parser = children();
  names(Format::venv_config, "home = /a");
  EXPECT_EQ(children(), parser);
  EXPECT_THAT(must(read_file("/proc/" + parser + "/status")),
              ::testing::AllOf(HasSubstr("Name:\tbulkhead-parser"), HasSubstr("Seccomp:\t2")));
  reader = {};
  EXPECT_EQ(children(), "");
}

TEST_F(Manifests, ALostParserIsAnErrorAndNotAnEmptyRecord) {
  EXPECT_THAT(names(Format::path_file, "a"), ElementsAre("a"));
  ASSERT_EQ(::kill(static_cast<pid_t>(parse_integer(children()).value()), SIGKILL), 0);
  EXPECT_FALSE(reader.parse_if_present<Names>(Format::path_file, scratch.path("file")));
  EXPECT_EQ(children(), "");
}

template <typename Record>
bool is_accepted(const Record& record) {
  return ipc::decode<Record>(ipc::encode<Record>(record).bytes).has_value();
}

TEST(ManifestRecords, AreRefusedIfTheyCouldMisleadTheMonitor) {
  EXPECT_TRUE(is_accepted(NpmPrograms{true, "tool"}));
  EXPECT_FALSE(is_accepted(NpmPrograms{true, "../../tool"}));
  EXPECT_TRUE(is_accepted(Registry{"registry.example:443"}));
  EXPECT_FALSE(is_accepted(Registry{"*:443"}));
  EXPECT_TRUE(is_accepted(Names{{"/a"}}));
  EXPECT_FALSE(is_accepted(Names{{std::string("/a\0/b", 5)}}));
  EXPECT_TRUE(is_accepted(Requirement{"a==1"}));
  EXPECT_FALSE(is_accepted(Requirement{"a==\xff"}));
  NpmLock lock;
  lock.packages = must(parse_json(R"({"a":{"version":"1"}})"));
  EXPECT_TRUE(is_accepted(lock));
  lock.packages = must(parse_json(R"({"a":{"resolved":"https://files.example/a.tgz"}})"));
  EXPECT_FALSE(is_accepted(lock));
}

TEST_F(Manifests, PackageJsonIsEmptyUnlessItIsJson) {
  const auto package = must(parse<PackageJson>(
      Format::package_json,
      R"({"name":"a","version":"1","dependencies":{"b":"2"},"scripts":{"c":"x","d":""}})"));
  EXPECT_EQ(package.name + package.version, "a1");
  EXPECT_TRUE(package.has_dependencies);
  EXPECT_THAT(package.scripts, ElementsAre("c"));
  EXPECT_EQ(must(parse<PackageJson>(Format::package_json, R"({"name":"a")")).name, "");
}

TEST_F(Manifests, TheDefaultProgramIsTheOneThatNpxPicks) {
  const auto chosen = [&](std::string_view text) {
    const auto programs = must(parse<NpmPrograms>(Format::npm_programs, text));
    return programs.has_default ? programs.default_name : "one of " + join(programs.all, " ");
  };
  EXPECT_EQ(chosen("\ufeff{\"name\":\"@s/a\",\"bin\":\"x.js\"}"), "a");
  EXPECT_EQ(chosen(R"({"name":"a","bin":{"b":"b.js","a":"a.js"}})"), "a");
  EXPECT_EQ(chosen(R"({"name":"a","bin":{"../../b":"x.js","c":"x.js"}})"), "b");
  EXPECT_EQ(chosen(R"({"name":"a","bin":{"b":"b.js","c":"c.js"}})"), "one of b c");
  EXPECT_THAT(error_of(parse<NpmPrograms>(Format::npm_programs, "{")), HasSubstr("not valid JSON"));
}

TEST_F(Manifests, ALockHasOnlyPackagesFromTheRegistry) {
  EXPECT_EQ(
      to_json(must(parse<NpmLock>(Format::npm_lock, R"({"packages":{"a":{"version":"1","license":"MIT"}}})"))
                  .packages),
      R"({"a":{"version":"1"}})");
  EXPECT_THAT(error_of(parse<NpmLock>(Format::npm_lock, R"({"packages":{"a":{"resolved":"file:a"}}})")),
              HasSubstr("a does not come from a registry"));
}

TEST_F(Manifests, TheOutputOfNpmAndUvIsRead) {
  EXPECT_EQ(must(parse<Registry>(Format::npm_registry, "https://registry.example/\n")).host,
            "registry.example:443");
  EXPECT_THAT(error_of(parse<Registry>(Format::npm_registry, "undefined\n")),
              HasSubstr("not an http or https URL"));
  const auto compiled = must(parse<Requirements>(
      Format::requirements, "# note\na==1 \\\n  --hash=sha256:0 \\\n  --hash=sha256:1\n"));
  ASSERT_EQ(compiled.items.size(), 1U);
  EXPECT_EQ(compiled.items[0].line, "a==1");
  EXPECT_THAT(compiled.items[0].hashes, ElementsAre("sha256:0", "sha256:1"));
}

TEST_F(Manifests, PythonsAndGitsFilesYieldTheirNames) {
  EXPECT_THAT(names(Format::wheel_record, "a/b.py,sha256=x,1\nc.so,,\n"), ElementsAre("a/b.py", "c.so"));
  EXPECT_THAT(names(Format::venv_config, "version = 3\nhome = /py/bin\n"), ElementsAre("/py/bin"));
  EXPECT_THAT(names(Format::path_file, "import os\n/src\n\n"), ElementsAre("/src"));
  EXPECT_THAT(names(Format::editable_finder, "MAPPING = {'a': '/src/a'}"), ElementsAre("/src"));
  EXPECT_THAT(names(Format::console_script, "import sys\nfrom a.cli import main\n"), ElementsAre("a.cli"));
  EXPECT_THAT(names(Format::pyproject_script, "[project.scripts]\n\"srv\" = 'a:b'", "srv"),
              ElementsAre("srv"));
  EXPECT_THAT(names(Format::pyproject_script, "[project.scripts]\nmysrv = 'a:b'", "srv"), IsEmpty());
  EXPECT_THAT(names(Format::git_link, "gitdir: ../main\n"), ElementsAre("../main"));
  const auto config =
      must(parse<GitConfig>(Format::git_config, "[core]\n\thookspath = \"hooks\"\n[include]\npath=more"));
  EXPECT_THAT(config.hook_folders.items, ElementsAre("hooks"));
  EXPECT_THAT(config.included_files.items, ElementsAre("more"));
}

}  // namespace
}  // namespace bulkhead::manifests
