#include "model/launcher/launched_code.h"

#include "model/launcher/program_header.h"
#include "support/scratch.h"

namespace bulkhead::launcher {
namespace {

std::string script_of(const Strings& command) {
  const size_t at = find_code_arguments(command).script;
  return at == 0 ? "" : command[at];
}

TEST(Interpreters, FindTheScriptAmongOptions) {
  EXPECT_EQ(script_of({"/opt/bin/node", "--no-warnings", "-r", "./pre.js", "main.js", "data"}), "main.js");
  EXPECT_EQ(script_of({"python3.11", "-u", "-W", "ignore", "main.py"}), "main.py");
  EXPECT_EQ(script_of({"python3", "-Wignore::DeprecationWarning", "main.py"}), "main.py");
  EXPECT_EQ(script_of({"sh", "-", "main.sh"}), "main.sh");
  EXPECT_EQ(script_of({"deno", "run", "-A", "main.ts"}), "main.ts");
  EXPECT_EQ(script_of({"java", "-Xmx1g", "-jar", "main.jar"}), "main.jar");
}

TEST(Interpreters, TakeNoDataForAScript) {
  EXPECT_EQ(script_of({"cat", "data"}), "");
  EXPECT_EQ(script_of({"sha256sum", "data"}), "");
  EXPECT_EQ(script_of({"node", "-e", "code", "data"}), "");
  EXPECT_EQ(script_of({"node", "--eval=code", "data"}), "");
  EXPECT_EQ(script_of({"node", "--env-file", "data"}), "");
  EXPECT_EQ(script_of({"python3", "-um", "module", "data"}), "");
  EXPECT_EQ(script_of({"sh", "-ec", "/data"}), "");
  EXPECT_EQ(script_of({"perl", "-ne", "print", "data"}), "");
}

TEST(Interpreters, FindTheModule) {
  EXPECT_EQ(find_code_arguments({"python3", "-X", "utf8", "-um", "a.b", "data"}).module, "a.b");
  EXPECT_EQ(find_code_arguments({"python3", "-mname"}).module, "name");
  EXPECT_EQ(find_code_arguments({"python3", "-c", "name"}).module, "");
  EXPECT_EQ(find_code_arguments({"python3", "-m"}).module, "");
  EXPECT_EQ(find_code_arguments({"java", "-m", "name"}).module, "");
}

TEST(Interpreters, SeeThroughLaunchers) {
  const auto started = [](const Strings& command) {
    return join(find_inner_command(command).value_or(InnerCommand{}).command, " ");
  };
  EXPECT_EQ(started({"env", "-i", "-u", "B", "A=1", "node", "C=2"}), "node C=2");
  EXPECT_EQ(started({"env", "-S", "node main.js"}), "");
  EXPECT_EQ(started({"env", "A=1"}), "");
  EXPECT_EQ(started({"uv", "--directory", "run", "run", "--with", "a.py", "b.py", "-m"}), "python b.py -m");
  EXPECT_EQ(started({"uv", "run", "-m", "name"}), "python -m name");
  EXPECT_EQ(started({"uv", "run", "--", "name", "data.py"}), "name data.py");
  EXPECT_EQ(started({"uv", "pip", "install", "run", "a.py"}), "");
  EXPECT_EQ(find_inner_command({"npm", "start", "--prefix=a"}).value().project.offset, 9U);
  EXPECT_EQ(find_inner_command({"npm", "start", "--", "--prefix=a"}).value().project.at, 0U);
}

TEST(Interpreters, ReadShebangsAndLoaders) {
  EXPECT_EQ(parse_header("#! /bin/sh -e\nexit").interpreter, "/bin/sh");
  EXPECT_EQ(parse_header("#!/bin/sh -e\nexit").through_env, "");
  EXPECT_EQ(parse_header("#!/usr/bin/env -S A=1 node --flag\r\n").through_env, "node");
  EXPECT_EQ(node_flags("#!/usr/bin/env -S\tnode --flag\r\n"), Strings{"--flag"});
  EXPECT_FALSE(node_flags("#!/bin/sh\nnode"));
  EXPECT_THAT(parse_header(testing::must(read_file("/bin/sh")).substr(0, kHeaderBytes)).loader,
              ::testing::HasSubstr("/ld-"));
  EXPECT_EQ(parse_header("\177ELF").loader, "");
}

}  // namespace
}  // namespace bulkhead::launcher
