#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lib/base/result.h"
#include "lib/base/text.h"
#include "model/policy/journal_settings.h"
#include "model/policy/oauth_settings.h"

// The policy as plain data. Paths are as written: "~" and "${workspace}" are resolved at each launch.
namespace bulkhead::policy {

enum class Mode { allow, ask, deny };           // From widest to narrowest.
enum class Isolation { namespaces, landlock };  // isolation = "container" is a backend of its own.
enum class Network { filtered, unfiltered };
enum class Pinning { first_use, strict };
enum class Delivery { swap, plain };
enum class FlaggedResults { warn, hold };
enum class FlaggedDefinitions { cut, withhold };
enum class OnRefusal { refuse, ask };
enum class LoginOwner { shared, user };

using Ports = std::vector<uint16_t>;

struct Secret {
  std::string name;  // The variable that the server sees, and the NAME of ${secret:NAME}.
  std::string from;  // "env:X", "file:PATH", "store:X", "user:X", or "command:" with the argv in `command`.
  Strings command;
  Strings hosts;
  Delivery deliver = Delivery::swap;
  std::string header;
  std::string query;
  bool optional = false;                    // An "env:" source may be unset or empty.
  std::optional<Strings> requests;          // "METHOD /path". Unset allows every request.
  std::optional<Strings> repositories;      // "OWNER/NAME" on GitHub. Unset allows every one.
  std::optional<bool> require_placeholder;  // Unset is true for an agent, and false for a server.
  std::string hint;                         // For "user:": what the page that asks for it says.
  // Under `serve`, each user supplies a value of their own.
  bool is_per_user() const { return from.starts_with("user:"); }
  bool operator==(const Secret&) const = default;
};

struct Limits {
  uint64_t memory = uint64_t{8} << 30;
  uint64_t processes = 4096;
  uint64_t tmp = uint64_t{2} << 30;
  uint64_t message = uint64_t{64} << 20;
  uint64_t call_seconds = 0;  // Zero is no limit.
  uint64_t calls_per_minute = 0;
  bool operator==(const Limits&) const = default;
};

struct ArgumentRule {
  std::string name;
  std::optional<Strings> one_of;  // Each as JSON text.
  std::optional<std::string> matches;
  std::optional<uint64_t> max_length;
  std::optional<Strings> url_hosts;
  std::optional<Strings> under;
  bool no_shell = false;
  Strings aliases;  // Other names under which it is sent.
  bool operator==(const ArgumentRule&) const = default;
};

// With `fresh`, what one tool's worker keeps of the server's grants. Unset keeps all.
struct Narrowing {
  std::optional<Strings> read;
  std::optional<Strings> write;
  std::optional<Strings> hosts;
  std::optional<Strings> secrets;
  std::optional<Strings> exec;
  bool operator==(const Narrowing&) const = default;
};

// tools.PATTERN; "*" is the default.
struct ToolRule {
  std::string pattern;
  std::optional<Mode> mode;
  std::vector<ArgumentRule> args;
  std::optional<bool> extra_args;
  std::optional<bool> coerce;
  Narrowing narrowing;
  Strings waive;                   // Scanner rule ids.
  std::optional<Strings> labels;   // Of "private", "untrusted" and "outbound".
  std::optional<bool> reads_only;  // Only reads, from a fixed host.
  bool operator==(const ToolRule&) const = default;
};

// resources.PATTERN (over URIs) and prompts.PATTERN.
struct ModeRule {
  std::string pattern;
  Mode mode = Mode::allow;
  bool operator==(const ModeRule&) const = default;
};

// A program in a sandbox of bulkhead's.
struct Local {
  Strings command;
  std::string cwd;
  Isolation isolation = Isolation::namespaces;
  bool operator==(const Local&) const = default;
};

// A `docker run` or `podman run` command. The engine confines the server.
struct Container {
  Strings command;
  std::string cwd;
  Strings allow;  // container_allow
  bool operator==(const Container&) const = default;
};

// A server at a URL.
struct Remote {
  std::string url;
  std::string transport;  // "http", "sse", or empty to find out.
  std::map<std::string, std::string> headers;
  OAuthClient oauth;
  LoginOwner login = LoginOwner::shared;  // Under `serve`: the operator's for all, or each user's own.
  bool operator==(const Remote&) const = default;
};

using Backend = std::variant<Local, Container, Remote>;

struct Flow {
  std::string from;
  std::string to;
  Mode mode = Mode::ask;
  std::string rule;  // "sequence" speaks for the sequence rule alone; empty, for the content rule too.
  bool operator==(const Flow&) const = default;
};

// The rules of one [[require]] of the managed policy.
struct ImposedRules {
  std::vector<ToolRule> tools;
  std::vector<ModeRule> resources;
  std::vector<ModeRule> prompts;
  Mode sampling = Mode::allow;
  Mode elicitation = Mode::allow;
  std::optional<Strings> hosts;  // The only ones that it may be granted.
  Strings forbid;                // Weakenings, by the names that `audit` gives them.
  Strings hide;
  Strings protect;
  uint64_t min_release_age_days = 0;
  bool operator==(const ImposedRules&) const = default;
};

// What the managed policy means for one entry. managed::bind() fills it in; no file or lock holds it.
struct Imposed {
  bool is_bound = false;            // The managed policy has been consulted, or found not to exist.
  std::vector<ImposedRules> rules;  // Each holds by itself, so the strictest decides.
  std::vector<Flow> flows;          // Those that end at this server.
  Strings flow_sources;             // The `from` of those that start at it.
  std::optional<Strings> allowed_packages;
  Strings denied_packages;
  std::optional<Strings> registries;
  bool operator==(const Imposed&) const = default;
};

// The entry of [agents.claude] is called "agent:claude", which no server can be.
inline constexpr std::string_view kAgentPrefix = "agent:";

struct Entry {
  std::string name;
  bool ad_hoc = false;   // Made from command-line grants, not from the policy file.
  bool unnamed = false;  // Ad hoc with no --name: `name` is made from the command.

  // What runs.
  Backend backend;
  std::string profile;

  // What it may reach.
  Strings read;
  Strings write;
  Strings hide;
  Strings protect;
  Strings unprotect;
  Strings sockets;
  Strings hosts;
  Strings private_hosts;
  Strings install_hosts;  // For the install scripts of its package, and not for the server.
  Strings remotes;        // For an agent: the git remotes that it may use with the user's credentials.
  Ports listen;           // Its own ports that the host's loopback may reach.
  std::map<std::string, std::string> env;
  Strings pass_env;
  std::vector<Secret> secrets;
  std::optional<Strings> exec;  // Unset allows any program that it can see.
  Limits limits;
  bool fresh = false;
  OnRefusal on_refusal = OnRefusal::refuse;

  // Named weakenings.
  Network network = Network::filtered;
  bool display = false;
  bool dev = false;
  bool inspect = true;
  bool undo = true;  // It has an effect only where there is a write grant.

  // What may pass the gate.
  Pinning pin = Pinning::first_use;
  std::vector<ToolRule> tools;
  std::vector<ModeRule> resources;
  std::vector<ModeRule> prompts;
  Mode sampling = Mode::ask;
  Mode elicitation = Mode::allow;
  Strings methods;  // Beyond the specification's.
  FlaggedResults flagged_results = FlaggedResults::warn;
  FlaggedDefinitions flagged_definitions = FlaggedDefinitions::cut;
  std::optional<Strings> labels;

  Imposed imposed;

  bool is_agent() const { return name.starts_with(kAgentPrefix); }
  bool has_per_user_login() const { return remote() != nullptr && remote()->login == LoginOwner::user; }
  bool requires_placeholder(const Secret& secret) const {
    return secret.require_placeholder.value_or(is_agent());
  }

  // Null unless the backend is of that kind.
  const Local* local() const { return std::get_if<Local>(&backend); }
  const Container* container() const { return std::get_if<Container>(&backend); }
  const Remote* remote() const { return std::get_if<Remote>(&backend); }
  Local* local() { return std::get_if<Local>(&backend); }
  Container* container() { return std::get_if<Container>(&backend); }
  Remote* remote() { return std::get_if<Remote>(&backend); }

  // What a local and a container backend share. A remote one has an empty command, and setting it does
  // nothing.
  const Strings& command() const;
  const std::string& cwd() const;
  void set_command(Strings command);
  void set_cwd(std::string cwd);

  // Whether it runs in namespaces of bulkhead's, and so has mounts and a network of its own.
  bool has_namespaces() const { return local() != nullptr && local()->isolation == Isolation::namespaces; }

  bool operator==(const Entry&) const = default;
};

// Names of folders whose contents a tool can make again.
Strings build_folders();

struct UndoSettings {
  uint64_t keep_days = 7;
  uint64_t max_size = uint64_t{5} << 30;
  Strings skip = build_folders();
};

// [accounts]: the OAuth client with which the account pages of `serve` sign a browser in at auth.issuer.
struct AccountSettings {
  OAuthClient oauth;
  std::vector<Secret> secrets;  // Those that `oauth` names.
};

struct ServeSettings;  // model/policy/serve_settings.h
struct ManagedPolicy;  // model/managed/managed_policy.h

struct Policy {
  std::vector<Entry> servers;
  std::vector<Entry> agents;
  std::vector<Flow> flows;
  JournalSettings journal;
  UndoSettings undo;
  AccountSettings accounts;
  std::shared_ptr<const ServeSettings> serve;    // [serve] and [auth]; never null once loaded.
  std::shared_ptr<const ManagedPolicy> managed;  // The administrator's file; null until it is looked for.
};

}  // namespace bulkhead::policy
