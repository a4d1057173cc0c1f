#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include "model/policy/account_checks.h"
#include "model/policy/agent_tables.h"
#include "model/policy/auth_keys.h"
#include "model/policy/common_formats.h"
#include "model/policy/journal_keys.h"
#include "model/policy/key_checks.h"
#include "model/policy/key_formats.h"
#include "model/policy/key_table.h"
#include "model/policy/narrowing_rules.h"
#include "model/policy/nested_formats.h"
#include "model/policy/oauth_keys.h"
#include "model/policy/policy.h"
#include "model/policy/policy_words.h"
#include "model/policy/read_entry.h"
#include "model/policy/request_rules.h"
#include "model/policy/serve_keys.h"

// Every key of the policy. Reading, printing, the JSON schema and the test for widening all follow from it.
//
// To add a key, add a member to its struct and a row here; without the row, this file does not compile:
//
//   key(NAME, MEMBER, FORMAT, DESCRIPTION, WHAT NARROWS IT)
//
// Without the last part, every change of the key widens, and so needs approval. Then write the schema again:
// `bulkhead generate schema > docs/policy.schema.json`. Keys are checked and printed in the order of the
// rows.
namespace bulkhead::policy {

inline constexpr auto kTransports = std::to_array<std::string_view>({"http", "sse"});
inline constexpr auto kFlowRules = std::to_array<std::string_view>({"sequence"});

template <>
inline constexpr auto kKeys<Secret> = key_table<Secret>(
    {.description = "Where a credential is kept, and where it may go.",
     .name = &Secret::name,
     .after = check_secret_source},
    key("from", &Secret::from,
        Text{.keywords = R"re({"pattern": "^(env:.|file:.|store:.|user:.|command:)"})re"},
        "env:NAME, file:PATH, store:NAME, user:NAME or command:")
        .with({.required = true, .read_last = true}),
    key("command", &Secret::command, List{}, "The program that prints it, for from = \"command:\".")
        .with({.read_last = true}),
    key("hosts", &Secret::hosts, kHosts, "The hosts that receive the real value.", fewer_secret_hosts),
    key("deliver", &Secret::deliver, Choice{}, "swap gives the server a placeholder; plain, the real value."),
    key("header", &Secret::header, Text{header_complaint},
        "A further header in which the placeholder is swapped."),
    key("query", &Secret::query, Text{}, "A query parameter in which the placeholder is swapped."),
    key("optional", &Secret::optional, Boolean{},
        "The server starts without it if its variable has no value."),
    key("requests", &Secret::requests, List{{request_complaint}},
        "The only requests that may carry it: METHOD /path.", fewer_requests),
    key("repositories", &Secret::repositories, List{{repository_complaint}},
        "For GitHub: the only repositories that it may be used for, as OWNER/NAME.", fewer_repositories),
    key("require_placeholder", &Secret::require_placeholder, Boolean{},
        "Whether requests to its hosts that lack the placeholder are refused.", placeholder_still_required),
    key("hint", &Secret::hint, Text{one_line_complaint},
        "For user:NAME: tells each user of serve which token to supply."));

template <>
inline constexpr auto kKeys<Limits> = key_table<Limits>(
    {}, key("memory", &Limits::memory, Size{}, "Memory.", lower_limit),
    key("processes", &Limits::processes, Number{1, 4194304}, "Processes and threads.", lower_limit),
    key("tmp", &Limits::tmp, Size{}, "Temporary space.", lower_limit),
    key("message", &Limits::message, Size{}, "One message.", lower_limit),
    key("call_seconds", &Limits::call_seconds, Number{0, 31536000}, "The time for one call; 0 is no limit.",
        lower_limit),
    key("calls_per_minute", &Limits::calls_per_minute, kCountOrZero, "The call rate; 0 is no limit.",
        lower_limit));

template <>
inline constexpr auto kKeys<ArgumentRule> = key_table<ArgumentRule>(
    {.description = "Rules for one argument.", .name = &ArgumentRule::name},
    key("one_of", &ArgumentRule::one_of, AnyValues{}, "The values that it may have.", fewer_or_first_items),
    key("matches", &ArgumentRule::matches, Text{regex_complaint}, "An RE2 pattern that it must match.",
        same_or_first_pattern),
    key("max_length", &ArgumentRule::max_length, Number{}, "Its greatest length.", lower_or_first_length),
    key("url_hosts", &ArgumentRule::url_hosts, kHosts, "It is a URL on one of these hosts.",
        fewer_or_first_items),
    key("under", &ArgumentRule::under, kPaths, "It is a path below one of these folders.",
        fewer_or_first_items),
    key("no_shell", &ArgumentRule::no_shell, Boolean{}, "It holds nothing that a shell would interpret.",
        Raised{}),
    key("aliases", &ArgumentRule::aliases, List{}, "Other names under which it may be sent."));

template <>
inline constexpr auto kKeys<ToolRule> = key_table<ToolRule, Narrowing>(
    {.description = "Rules for the tools that the name or pattern matches.", .name = &ToolRule::pattern},
    key("mode", &ToolRule::mode, Choice{}, "Whether it may be called.", stricter_tool_modes),
    key("args", &ToolRule::args, NamedTables<ArgumentRule>{}, "Rules by argument name.", EachKeyNarrows{}),
    key("extra_args", &ToolRule::extra_args, Boolean{},
        "Whether it takes arguments that its schema does not declare.", stricter_tool_flags),
    key("coerce", &ToolRule::coerce, Boolean{},
        "Whether it takes values that a server converts to the declared type.", stricter_tool_flags),
    key("read", Within{&ToolRule::narrowing, &Narrowing::read}, kPaths,
        "With fresh: what this tool may read.", fewer_tool_grants),
    key("write", Within{&ToolRule::narrowing, &Narrowing::write}, kPaths,
        "With fresh: what this tool may write.", fewer_tool_grants),
    key("hosts", Within{&ToolRule::narrowing, &Narrowing::hosts}, kHosts,
        "With fresh: the hosts that this tool may reach.", fewer_tool_grants),
    key("secrets", Within{&ToolRule::narrowing, &Narrowing::secrets}, List{},
        "With fresh: the secrets that this tool gets.", fewer_tool_grants),
    key("exec", Within{&ToolRule::narrowing, &Narrowing::exec}, kPrograms,
        "With fresh: the programs that this tool may start.", fewer_tool_grants),
    key("waive", &ToolRule::waive, List{}, "Scanner rules that do not apply to it.", fewer_items),
    key("labels", &ToolRule::labels, kLabels, "Its flow labels.", more_labels),
    key("reads_only", &ToolRule::reads_only, Boolean{}, "It only reads, from a fixed host.",
        stricter_tool_flags));

template <>
inline constexpr auto kKeys<ModeRule> = key_table<ModeRule>(
    {.description = "A rule for resources or prompts.", .name = &ModeRule::pattern, .after = check_mode_rule},
    key("mode", &ModeRule::mode, Choice{}, "Whether it may be used.", stricter_modes)
        .with({.required = true, .always_printed = true}));

static_assert(std::is_same_v<Backend, std::variant<Local, Container, Remote>>,
              "name the new backend in key_table<Entry, ...>, so that its members need rows");

template <>
inline constexpr auto kKeys<Entry> = key_table<Entry, Local, Container, Remote>(
    {.description = "One MCP server.",
     .name = &Entry::name,
     .before = begin_entry,
     .schema = R"({"oneOf": [{"required": ["command"]}, {"required": ["url"]}]})"},
    // The command line sets these two. They choose where pins are kept, and grant nothing.
    NotAKey{&Entry::ad_hoc}, NotAKey{&Entry::unnamed},
    NotAKey{&Entry::imposed},  // It comes from the managed policy, and only narrows.

    // What runs.
    key("command", InBackend{&Local::command, &Container::command}, List{}, "The program and its arguments.")
        .with({.schema = R"({"minItems": 1})"}),
    key("cwd", InBackend{&Local::cwd, &Container::cwd}, kPath, "The folder that it starts in."),
    key("url", InBackend{&Remote::url}, Text{}, "A remote server's address."),
    key("transport", InBackend{&Remote::transport}, Word{kTransports}, "For url; found out when unset."),
    key("headers", InBackend{&Remote::headers}, Pairs{{header_complaint, kNameSchema}, {one_line_complaint}},
        "For url: headers to send. Values may use ${secret:NAME}."),
    key("oauth", InBackend{&Remote::oauth}, Nested{}, "For url: how to sign in.", EachKeyNarrows{}),
    key("login", InBackend{&Remote::login}, Choice{},
        "For url: user gives each user of serve their own login."),
    key("profile", &Entry::profile, Text{}, "The built-in profile that describes it."),

    // What it may reach.
    key("read", &Entry::read, kPaths, "What it may read.", reads_less),
    key("write", &Entry::write, kPaths, "What it may read and write.", writes_less),
    key("hide", &Entry::hide, kPathPatterns, "What stays hidden inside its grants.", more_items),
    key("protect", &Entry::protect, kPathPatterns, "What stays read-only inside its grants.", more_items),
    key("unprotect", &Entry::unprotect, kPathPatterns, "Exceptions to what is hidden or protected.",
        fewer_items),
    key("sockets", &Entry::sockets, kPaths, "The unix sockets that it may reach.", fewer_items),
    key("hosts", &Entry::hosts, kHosts, "The hosts that it may reach: HOST[:PORT], *.DOMAIN or *.",
        fewer_hosts),
    key("private_hosts", &Entry::private_hosts, kHosts, "Hosts that it may reach even at a private address.",
        fewer_private_hosts),
    key("install_hosts", &Entry::install_hosts, kHosts,
        "Hosts beside the registry that the install of its npx or uvx package may reach.", fewer_items),
    key("remotes", &Entry::remotes, List{{remote_complaint}},
        "For an agent: the git remotes that it may fetch from and push to as you.", fewer_items),
    key("listen", &Entry::listen, PortList{}, "Its ports that this machine's loopback may reach.",
        fewer_ports),
    // Nothing narrows `env`: dropping a variable such as READ_ONLY=1 can permit more.
    key("env", &Entry::env, Pairs{kVariable}, "Variables to set."),
    key("pass_env", &Entry::pass_env, List{kVariable}, "The caller's variables to hand on.", fewer_items),
    key("secrets", &Entry::secrets, NamedTables<Secret>{.before = expect_secret_table, .prints_empty = true},
        "Credentials, by the variable that the server sees.", fewer_secrets)
        .with({.schema = R"({"propertyNames": {"pattern": "^[A-Za-z0-9_.-]+$"}})"}),
    key("exec", &Entry::exec, kPrograms, "The only programs that it may start.", fewer_or_first_items),
    key("limits", &Entry::limits, Nested{}, "Resource limits.", EachKeyNarrows{}),
    key("fresh", &Entry::fresh, Boolean{}, "A new sandbox for every call.", Raised{}),
    key("on_refusal", &Entry::on_refusal, Choice{},
        "ask offers to grant a host, path or program when a call needs it.", Lowered{}),

    // Named weakenings.
    key("isolation", &Entry::backend, IsolationWord{}, "What confines it.", stronger_isolation),
    NotAKey{&Local::isolation},  // The row above reads, prints and compares it, as part of the backend.
    key("network", &Entry::network, Choice{}, "unfiltered gives it the host's network.", Lowered{}),
    key("container_allow", InBackend{&Container::allow}, List{}, "Dangerous container options to permit.",
        fewer_items),
    key("display", &Entry::display, Boolean{}, "It may open windows.", Lowered{}),
    key("dev", &Entry::dev, Boolean{}, "Its code and definitions are not pinned.", Lowered{}),
    key("inspect", &Entry::inspect, Boolean{}, "Whether its text is scanned.", Raised{}),
    key("undo", &Entry::undo, Boolean{}, "Whether what it changes in files is kept for bulkhead undo.",
        Raised{}),

    // What may pass the gate.
    key("pin", &Entry::pin, Choice{}, "strict waits for approval on first use too.", Raised{}),
    key("tools", &Entry::tools, NamedTables<ToolRule>{expect_rule_table}, "Rules by tool name or pattern.",
        EachKeyNarrows{}),
    key("resources", &Entry::resources, NamedTables<ModeRule>{expect_rule_table}, "Rules by URI or pattern.",
        EachKeyNarrows{}),
    key("prompts", &Entry::prompts, NamedTables<ModeRule>{expect_rule_table},
        "Rules by prompt name or pattern.", EachKeyNarrows{}),
    key("sampling", &Entry::sampling, Choice{}, "Whether it may use the client's model.", Raised{}),
    key("elicitation", &Entry::elicitation, Choice{}, "Whether it may ask the user.", Raised{}),
    key("methods", &Entry::methods, List{}, "Methods to pass beyond the specification's.", fewer_items)
        .with({.printed_last = true}),
    key("flagged_results", &Entry::flagged_results, Choice{},
        "What happens to a result that the scanner flags.", Raised{}),
    key("flagged_definitions", &Entry::flagged_definitions, Choice{},
        "What happens to a definition that the scanner suspects on weak evidence.", Raised{}),
    key("labels", &Entry::labels, kLabels, "Its flow labels.", more_labels).with({.printed_last = true}));

// No lock holds the tables below, so their rows say nothing of narrowing.

template <>
inline constexpr auto kKeys<Flow> =
    key_table<Flow>({.description = "One direction between two servers."},
                    key("from", &Flow::from, FlowEnd{}, "A server's name, or a pattern.")
                        .with({.required = true, .read_last = true}),
                    key("to", &Flow::to, FlowEnd{}, "A server's name, or a pattern.")
                        .with({.required = true, .read_last = true}),
                    key("mode", &Flow::mode, Choice{}, "Whether data may pass."),
                    key("rule", &Flow::rule, Word{kFlowRules}, "Apply the mode to the sequence rule only."));

template <>
inline constexpr auto kKeys<UndoSettings> = key_table<UndoSettings>(
    {}, key("keep_days", &UndoSettings::keep_days, Number{1, 36500}, "Days to keep."),
    key("max_size", &UndoSettings::max_size, Size{}, "The most to keep."),
    key("skip", &UndoSettings::skip, List{{folder_name_complaint}},
        "Names of folders whose contents are not kept. It replaces the default list of build folders."));

template <>
inline constexpr auto kKeys<AccountSettings> = key_table<AccountSettings>(
    {.after = check_accounts},
    key("oauth", &AccountSettings::oauth, Nested{}, "The client that the pages are at auth.issuer."),
    key("secrets", &AccountSettings::secrets, NamedTables<Secret>{.before = expect_secret_table},
        "That client's secret or key."));

// The format of [serve] (Part is ServeSettings) and [auth] (AuthSettings), which fill one shared struct.
template <typename Part>
struct ServePart {
  static void read(Table& root, std::string_view key, std::shared_ptr<const ServeSettings>& target) {
    ServeSettings settings = target ? *target : ServeSettings();
    Nested::read(root, key, std::get<Part&>(std::tie(settings, settings.auth)));
    target = std::make_shared<const ServeSettings>(std::move(settings));
  }
  static JsonObject schema(const std::shared_ptr<const ServeSettings>& /*settings*/) {
    return keys_schema<Part>();
  }
};

template <>
inline constexpr auto kKeys<Policy> = key_table<Policy>(
    {.description = "policy.toml. bulkhead also checks keys against each other, which this schema does not.",
     .before = begin_policy},
    key("version", Nowhere<uint64_t>{}, Number{1}, "The format's version.")
        .with({.schema = R"({"const": 1})"}),
    key("servers", &Policy::servers, NamedTables<Entry>{expect_server_name, check_entry}, "Entries by name.")
        .with({.schema = R"({"propertyNames": {"pattern": "^[A-Za-z0-9_][A-Za-z0-9._-]{0,99}$"}})"}),
    key("agents", &Policy::agents, AgentTables{}, "What bulkhead agent grants, by the agent's name.")
        .with({.schema = R"({"propertyNames": {"pattern": "^[A-Za-z0-9_][A-Za-z0-9._-]{0,99}$"}})"}),
    key("flows", &Policy::flows, TableList<Flow>{check_flow}, "What may pass from one server to another."),
    key("journal", &Policy::journal, Nested{}, "Retention."),
    key("undo", &Policy::undo, Nested{}, "What bulkhead undo can put back."),
    key("accounts", &Policy::accounts, Nested{}, "The pages at which users of serve supply credentials."),
    key("serve", &Policy::serve, ServePart<ServeSettings>{}, "Settings of bulkhead serve."),
    key("auth", &Policy::serve, ServePart<AuthSettings>{}, "OAuth for bulkhead serve."),
    NotAKey{&Policy::managed});  // It is another file.

}  // namespace bulkhead::policy
