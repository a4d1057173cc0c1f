#include "tools/clients/rewrite.h"

#include <rapidcheck.h>

#include "lib/base/text_file.h"
#include "support/scratch.h"
#include "tools/clients/drift.h"

namespace bulkhead::clients {
namespace {

using testing::error_of;
using ::testing::HasSubstr;
using testing::must;

ConfigFile file_of(std::string_view client, std::string path = "/config") {
  return {std::move(path), client_by_id(client), ""};
}

Rewrite to_bulkhead(Strings location, std::map<std::string, std::string> env = {}) {
  const std::string name = location.back();
  return {std::move(location), {"/bin/bulkhead", "run", name}, std::move(env)};
}

TEST(Rewrite, ChangesOnlyTheConnectionAndKeepsComments) {
  const std::string before = R"({
	"servers": {
		"a": { // mine
			"command": "npx", /* why */
			"args": [
				"pkg" // pinned
			],
			"env": {
				// rotate in May
				"TOKEN": "secret",
				"KEPT": "${input:x}",
				"LAST": "1"
			},
			"unknown": 1.50,
		},
	},
})";
  EXPECT_EQ(must(apply_rewrites(file_of("vscode"), before,
                                {to_bulkhead({"servers", "a"}, {{"KEPT", "${input:x}"}})})),
            R"({
	"servers": {
		"a": { // mine
			"command": "/bin/bulkhead", /* why */
			"args": [ // pinned
			"run", "a"],
			"env": {
				// rotate in May
				"KEPT": "${input:x}"
			},
			"unknown": 1.50,
		},
	},
})");
}

TEST(Rewrite, TurnsARemoteEntryIntoALocalOne) {
  EXPECT_EQ(
      must(apply_rewrites(
          file_of("claude-code"),
          "{\"mcpServers\": {\"a\": {\r\n  \"type\": \"http\",\r\n  \"url\": \"https://a.example\"\r\n}}}",
          {to_bulkhead({"mcpServers", "a"})})),
      "{\"mcpServers\": {\"a\": {\r\n  \"type\": \"stdio\",\r\n  \"command\": \"/bin/bulkhead\",\r\n"
      "  \"args\": [\"run\", \"a\"]\r\n}}}");
}

TEST(Rewrite, EditsTomlTables) {
  EXPECT_EQ(must(apply_rewrites(file_of("codex"),
                                "# é\n[mcp_servers.a] # mine\n  command = 'x' # "
                                "why\n\n[mcp_servers.a.env]\nT = \"s\" # token\n\n[other]\nb = 1",
                                {to_bulkhead({"mcp_servers", "a"})})),
            "# é\n[mcp_servers.a] # mine\n  command = \"/bin/bulkhead\" # why\n  args = [\"run\", "
            "\"a\"]\n\n# token\n\n[other]\nb = 1");
}

TEST(Rewrite, UndoKeepsWhatWasAddedToTheEntry) {
  const ConfigFile file = file_of("cursor");
  const std::string original = R"({"mcpServers": {"a": {"command": "x", "env": {"T": "s"}}}})";
  const std::string edited =
      R"({"mcpServers": {"a": {"command": "/bin/bulkhead", "args": ["run", "a"], "disabled": true, "env": {"N": "1"}}}})";
  EXPECT_EQ(must(undo_rewrite(file, edited, original, to_bulkhead({"mcpServers", "a"}))),
            R"({"mcpServers": {"a": {"command": "x", "disabled": true, "env": {"N": "1", "T": "s"}}}})");
}

// A file in one of the many ways that people and programs write them.
struct Sample {
  std::string_view client;
  std::string section;
  TextFile file;
  Strings names;
};

std::string pick(const Strings& choices) { return *rc::gen::elementOf(choices); }

std::string json_object(const Strings& members) {
  const auto gap = [] { return pick({"", " ", "\n  ", "\n\t", " // é, }\n", " /* \"x\": */ "}); };
  std::string text = "{" + gap();
  for (size_t i = 0; i < members.size(); ++i) {
    text += members[i] + gap();
    if (i + 1 < members.size() || *rc::gen::arbitrary<bool>()) text += "," + gap();
  }
  return text + "}";
}

std::string json_entry(const std::string& name) {
  Strings members =
      *rc::gen::arbitrary<bool>()
          ? Strings{R"("command": "npx")", pick({R"("args": ["-y", /* c */ "p\"q",])", R"("cwd":"/x")"}),
                    "\"env\":" + json_object({R"("A": "1")", R"("KEPT": "${env:K}")", R"("Z":"ü")"})}
          : Strings{R"("type":"http")", R"("url": "https://a.example")",
                    "\"headers\": " + json_object({R"("X": "y")"})};
  members.emplace_back(R"("timeout": 1e3)");
  std::ranges::rotate(members, members.begin() + *rc::gen::inRange(0, 4));
  return fmt::format("\"{}\": {}", name, json_object(members));
}

std::string toml_entry(const std::string& name) {
  const Strings commands{"command = \"npx\"\n", "  args = [\n  '-y', # c\n]\n  command = 'é' # c\n",
                         "command = \"\"\"x\"\"\"\nwhen = 2020-01-01\n\n"};
  const Strings variables{"", "[mcp_servers.@.env]\nA = \"1\"\nKEPT = \"k\"\n",
                          "env = { A = \"1\", KEPT = \"k\", Z = 'z' }\n", "env.A = \"1\"\nenv.B = \"2\"\n"};
  std::string text = pick({"[mcp_servers.@]\n", "[mcp_servers.\"@\"] # é\n"});
  if (*rc::gen::inRange(0, 4) == 0) {
    text += "url = \"https://a.example\"\n# c\n[mcp_servers.@.http_headers]\nX = \"y\"\n";
  } else {
    text += pick(commands);
    text += pick(variables);
  }
  return replace_all(text, "@", name);
}

Sample any_sample() {
  Sample sample{.names = {"a", "b", "c"}};
  sample.names.resize(*rc::gen::inRange(1, 4));
  Strings entries;
  if (*rc::gen::arbitrary<bool>()) {
    for (const auto& name : sample.names) entries.push_back(json_entry(name));
    sample = {"cursor",
              "mcpServers",
              {json_object({R"("n": [1, {"a": null}])", "\"mcpServers\": " + json_object(entries)})},
              sample.names};
  } else if (*rc::gen::inRange(0, 4) > 0) {
    for (const auto& name : sample.names) entries.push_back(toml_entry(name));
    sample = {"codex",
              "mcp_servers",
              {"model = 'm'\n" + join(entries, "") + pick({"", "[z]\nk = 1"})},
              sample.names};
  } else {
    for (const auto& name : sample.names) {
      entries.push_back(name + pick({" = { command = \"x\", env = { A = \"1\" } }", ".command = \"x\"",
                                     " = {url='https://a.example'}"}));
    }
    sample = {"codex", "mcp_servers", {"[mcp_servers]\n" + join(entries, "\n")}, sample.names};
  }
  if (*rc::gen::arbitrary<bool>()) sample.file.text = replace_all(sample.file.text, "\n", "\r\n");
  sample.file.encoding =
      *rc::gen::element(Encoding::utf8, Encoding::utf8, Encoding::utf16_little, Encoding::utf16_big);
  sample.file.has_mark = sample.file.encoding != Encoding::utf8 || *rc::gen::arbitrary<bool>();
  return sample;
}

std::string with_line_added(std::string_view bytes, const Sample& sample) {
  TextFile file = must(decode_text(bytes));
  file.text.insert(0,
                   (sample.client == "codex" ? "# later" : "// later") + std::string(line_end_of(file.text)));
  return encode_text(file);
}

// One server at a time, in any order, and with an edit elsewhere in the file at any point.
void wrap_then_unwrap() {
  const Sample sample = any_sample();
  const testing::Scratch scratch;
  const Folders folders{.state = scratch.path("state")};
  std::string expected = encode_text(sample.file);
  const ConfigFile file = file_of(sample.client, scratch.write("config", expected));
  const auto record = [&] { return must(read_records(folders)).at(0); };
  const auto maybe_edit = [&] {
    if (*rc::gen::inRange(0, 4) != 0) return;
    expected = with_line_added(expected, sample);
    scratch.write("config", with_line_added(must(read_config(file)), sample));
  };

  for (const auto& name : sample.names) {
    Rewrite rewrite = to_bulkhead({sample.section, name});
    if (*rc::gen::arbitrary<bool>()) rewrite.env = {{"KEPT", "k"}, {"NEW", "n"}};
    must(wrap_file(folders, file, must(read_config(file)), {{rewrite, name, ""}}));
    maybe_edit();
  }
  for (const auto& server : must(read_servers(file)))
    RC_ASSERT(standing_of(server, record()) == Standing::wrapped);

  Strings order = sample.names;
  std::ranges::rotate(order, order.begin() + *rc::gen::inRange(0, static_cast<int>(order.size())));
  for (const auto& name : order) {
    must(save_unwrapping(folders, must(plan_unwrapping(record(), {name}))));
    maybe_edit();
  }
  RC_ASSERT(must(read_config(file)) == expected);
  RC_ASSERT(record().backup.empty());
}

TEST(Rewrite, WrapThenUnwrapIsTheIdentity) {
  const auto result = rc::detail::checkTestable(&wrap_then_unwrap, rc::detail::TestMetadata{},
                                                rc::detail::TestParams{.seed = 7, .maxSuccess = 40});
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << report.str();
}

TEST(Rewrite, RefusesAnEntryThatChangedSinceThePlan) {
  const testing::Scratch scratch;
  const std::string now = R"({"mcpServers": {"a": {"command": "other"}}})";
  const ConfigFile file = file_of("cursor", scratch.write("config", now));
  EXPECT_THAT(
      error_of(wrap_file({.state = scratch.path("state")}, file, R"({"mcpServers": {"a": {"command": "x"}}})",
                         {{to_bulkhead({"mcpServers", "a"}), "a", ""}})),
      HasSubstr("changed meanwhile"));
  EXPECT_EQ(must(read_config(file)), now);
}

TEST(Drift, IsReportedOnceForEachChange) {
  const testing::Scratch scratch;
  const Folders folders{.state = scratch.path("state")};
  const std::string original = R"({"mcpServers": {"a": {"command": "x"}}})";
  const ConfigFile file = file_of("cursor", scratch.write("config", original));
  DriftWatch watch;
  const auto rules_after = [&](const std::string& bytes) {
    scratch.write("config", bytes);
    Strings rules;
    for (const auto& event : watch.take_events(folders)) rules.emplace_back(event.rule.text());
    return join(rules, " ");
  };
  must(wrap_file(folders, file, original, {{to_bulkhead({"mcpServers", "a"}), "a", ""}}));
  const std::string wrapped = must(read_config(file));

  EXPECT_EQ(rules_after(wrapped), "");
  EXPECT_EQ(rules_after(original), "client.unwrapped");
  EXPECT_EQ(rules_after(original + " "), "");
  EXPECT_EQ(rules_after(R"({"mcpServers": {"a": {"command": "y"}, "b": {"command": "z"}}})"),
            "client.swapped client.added");
  EXPECT_EQ(rules_after(wrapped), "");
  EXPECT_EQ(rules_after(replace_all(wrapped, "\"args\"", R"("envFile": "x", "args")")), "client.swapped");
  EXPECT_EQ(rules_after(wrapped), "");
  EXPECT_EQ(rules_after(replace_all(wrapped, "\"args\"", R"("env": {"LD_PRELOAD": "x"}, "args")")),
            "client.swapped");
}

TEST(Drift, OneCrowdedFileDoesNotHideAnother) {
  const testing::Scratch scratch;
  const Folders folders{.state = scratch.path("state")};
  const std::string original = R"({"mcpServers": {"a": {"command": "x"}}})";
  for (const char* name : {"crowded", "other"}) {
    must(wrap_file(folders, file_of("cursor", scratch.write(name, original)), original,
                   {{to_bulkhead({"mcpServers", "a"}), "a", ""}}));
  }
  JsonObject servers;
  for (int number = 0; number < 300; ++number)
    servers[std::to_string(number) + std::string(100, 'n')] = JsonObject{{"command", "x"}};
  scratch.write("crowded", to_json(JsonObject{{"mcpServers", servers}}));
  scratch.write("other", original);

  const std::vector<Event> events = DriftWatch().take_events(folders);
  ASSERT_EQ(events.size(), 257);
  EXPECT_THAT(events.front().reason, HasSubstr("\"0" + std::string(39, 'n') + "…\""));
  EXPECT_EQ(events.back().rule.text(), "client.unwrapped");
  EXPECT_EQ(events.back().fix, Fix(fix::Wrap{scratch.path("other")}));
}

}  // namespace
}  // namespace bulkhead::clients
