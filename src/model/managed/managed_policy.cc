#include "model/managed/managed_policy.h"

#include <algorithm>

#include "lib/base/text_file.h"
#include "model/managed/selectors.h"
#include "model/managed/weakening_table.h"
#include "model/policy/coverage.h"
#include "model/policy/policy_keys.h"
#include "model/policy/toml.h"

namespace bulkhead::policy {
namespace {

constexpr Text kSelector{managed::selector_complaint};
constexpr List kSelectors{kSelector};
constexpr List kPackageSelectors{{managed::package_selector_complaint}};

std::string weakening_complaint(const std::string& name) {
  const Strings names = managed::weakening_names();
  if (name == "*" || lists(names, name)) return "";
  const auto nearest = nearest_word(name, names);
  return nearest ? fmt::format("names an unknown weakening; did you mean {}?", *nearest)
                 : "names an unknown weakening; it takes \"*\", or any of " + join(names, ", ");
}

// Each user chooses the workspace, and so would choose what the pattern means.
std::string managed_pattern_complaint(const std::string& pattern) {
  return pattern.contains("${") ? "takes no ${...}; a name such as \"secrets\" holds in every project"
                                : pattern_complaint(pattern);
}

// The version comes first, since a newer file is likely to have keys that this release does not know. It is
// required, so that a file which was cut short to nothing is not taken for one that allows everything.
void begin_managed_policy(Table& root, ManagedPolicy& /*managed*/) {
  uint64_t version = 0;
  root.read("version", version, 1);
  if (version == 0) root.refuse("version", "is missing; begin the file with version = 1");
  if (version > 1) root.refuse("version", "is newer than this bulkhead reads (1); upgrade bulkhead");
  if (root.has("servers"))
    root.refuse("servers", "belongs in a user's policy; list the allowed ones as `servers` under [allow]");
}

void check_requirement(Table& table, Requirement& requirement) {
  if (requirement.servers.empty()) table.refuse("servers", "must say which servers; [\"*\"] is all of them");
}

void check_managed_flow(Table& table, ManagedFlow& flow) {
  if (flow.from.empty()) table.refuse("from", "must name a server");
  if (flow.to.empty()) table.refuse("to", "must name a server");
  if (flow.mode == Mode::allow)
    table.refuse("mode", R"(cannot allow, since this file only narrows; use "ask" or "deny")");
}

// A user's tool rule, less the keys that could permit more.
struct ManagedTool {
  std::string pattern;
  std::optional<Mode> mode;
  std::vector<ArgumentRule> args;
};

template <typename T>
constexpr auto imposed(T ImposedRules::* member) {
  return Within<Requirement, ImposedRules, T>{&Requirement::rules, member};
}

}  // namespace

template <>
constexpr auto kKeys<ManagedTool> = key_table<ManagedTool>(
    {.description = "Rules for the tools that the name or pattern matches.", .name = &ManagedTool::pattern},
    key("mode", &ManagedTool::mode, Choice{}, "The most that a user's policy can allow."),
    key("args", &ManagedTool::args, NamedTables<ArgumentRule>{}, "Rules by argument name."));

namespace {

struct ManagedTools {
  static void read(Table& table, std::string_view key, std::vector<ToolRule>& target) {
    std::vector<ManagedTool> tools;
    NamedTables<ManagedTool>{expect_rule_table}.read(table, key, tools);
    for (ManagedTool& tool : tools) target.push_back({tool.pattern, tool.mode, std::move(tool.args)});
  }
  static JsonObject schema(const std::vector<ToolRule>& /*rules*/) {
    return NamedTables<ManagedTool>::schema({});
  }
};

}  // namespace

template <>
constexpr auto kKeys<Requirement> = key_table<Requirement, ImposedRules>(
    {.description = "What holds for some servers. Every requirement that matches a server holds.",
     .after = check_requirement},
    key("servers", &Requirement::servers, kSelectors,
        "Names, or what a server is: npm:PKG, pypi:PKG, url:HOST, image:NAME, program:NAME, profile:NAME.")
        .with({.required = true}),
    key("except", &Requirement::except, kSelectors, "Servers that it does not hold for."),
    key("hosts", imposed(&ImposedRules::hosts), kHosts, "The only hosts that they may reach."),
    key("forbid", imposed(&ImposedRules::forbid), List{{weakening_complaint}},
        "Weakenings with which they do not start, as bulkhead audit names them; * is all."),
    key("min_release_age_days", imposed(&ImposedRules::min_release_age_days), Number{0, 3650},
        "How old each package that is installed for them must be."),
    key("hide", imposed(&ImposedRules::hide), List{{managed_pattern_complaint}},
        "What stays hidden, whatever they are granted."),
    key("protect", imposed(&ImposedRules::protect), List{{managed_pattern_complaint}},
        "What stays read-only, whatever they are granted."),
    key("tools", imposed(&ImposedRules::tools), ManagedTools{}, "Rules by tool name or pattern."),
    key("resources", imposed(&ImposedRules::resources), NamedTables<ModeRule>{expect_rule_table},
        "Rules by URI or pattern."),
    key("prompts", imposed(&ImposedRules::prompts), NamedTables<ModeRule>{expect_rule_table},
        "Rules by prompt name or pattern."),
    key("sampling", imposed(&ImposedRules::sampling), Choice{}, "Whether they may use the client's model."),
    key("elicitation", imposed(&ImposedRules::elicitation), Choice{}, "Whether they may ask the user."));

template <>
constexpr auto kKeys<Allowed> = key_table<Allowed>(
    {}, key("servers", &Allowed::servers, kSelectors, "The only servers and commands that may start."),
    key("agents", &Allowed::agents, List{}, "The only agents that may start, by name or pattern."),
    key("packages", &Allowed::packages, kPackageSelectors,
        "The only packages and images that a command may ask for: npm:PKG[@VERSION], pypi:PKG[@VERSION], "
        "image:NAME[:TAG|@DIGEST]."),
    key("hosts", &Allowed::hosts, kHosts, "The only hosts that any server or agent may reach."),
    key("registries", &Allowed::registries, kHosts, "The only hosts that an install may reach."));

template <>
constexpr auto kKeys<Denied> =
    key_table<Denied>({}, key("servers", &Denied::servers, kSelectors, "Servers that do not start."),
                      key("packages", &Denied::packages, kPackageSelectors,
                          "Packages and images that are not run, also as a dependency."));

template <>
constexpr auto kKeys<ManagedFlow> = key_table<ManagedFlow>(
    {.description = "One direction between servers.", .after = check_managed_flow},
    key("from", &ManagedFlow::from, kSelector, "A name, or what a server is.").with({.required = true}),
    key("to", &ManagedFlow::to, kSelector, "A name, or what a server is.").with({.required = true}),
    key("mode", &ManagedFlow::mode, Choice{},
        "What happens to a call once the session has read from the other.")
        .with({.schema = R"({"enum": ["ask", "deny"]})"}));

template <>
constexpr auto kKeys<ManagedPolicy> = key_table<ManagedPolicy>(
    {.description = "/etc/bulkhead/policy.toml. It only narrows what users' policies grant.",
     .before = begin_managed_policy},
    NotAKey{&ManagedPolicy::exists}, NotAKey{&ManagedPolicy::trouble},  // These two are about the file.
    key("version", Nowhere<uint64_t>{}, Number{1}, "The format's version.")
        .with({.required = true, .schema = R"({"const": 1})"}),
    key("allow", &ManagedPolicy::allow, Nested{}, "Lists outside which nothing is allowed."),
    key("deny", &ManagedPolicy::deny, Nested{}, "Lists of what is not allowed."),
    key("require", &ManagedPolicy::requirements, TableList<Requirement>{}, "Rules, by what a server is."),
    key("flows", &ManagedPolicy::flows, TableList<ManagedFlow>{}, "What may not pass between servers."),
    key("journal", &ManagedPolicy::journal, Nested{}, "What is recorded, and where it is sent."));

Result<ManagedPolicy> parse_managed(std::string_view bytes, std::string_view origin) {
  const auto file = decode_text(bytes);
  if (!file) return fail_usage("{}: {}", origin, file.error().message);
  Document document = TRY(read_toml(file->text, origin));
  Table root(document);
  ManagedPolicy managed{.exists = true};
  read_keys(root, managed);
  if (document.error) return Failure(*document.error);
  return managed;
}

JsonObject managed_json_schema() {
  JsonObject schema{{"$schema", "http://json-schema.org/draft-07/schema#"},
                    {"title", "bulkhead managed policy"}};
  for (const auto& [keyword, value] : keys_schema<ManagedPolicy>()) schema[keyword] = value;
  return schema;
}

}  // namespace bulkhead::policy
