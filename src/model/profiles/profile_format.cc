// A profile's TOML. A key that is unknown, or holds another type, is an error.
#include <toml++/toml.h>

#include <algorithm>

#include "model/profiles/profile.h"

namespace bulkhead::profiles {
namespace {

// Reads one table into members. A key that is absent leaves its member as it is.
class Fields {
 public:
  Fields(const toml::table& table, std::string& error) : table_(table), error_(error) {}

  template <typename Value>
  void operator()(std::string_view key, Value& member) {
    known_.push_back(key);
    if (const toml::node* node = table_.get(key); node != nullptr && !read(*node, member))
      complain(*node, "wrong type for", key);
  }

  void refuse_others() {
    for (const auto& [key, node] : table_) {
      if (std::ranges::count(known_, key.str()) == 0) complain(node, "unknown key", key.str());
    }
  }

 private:
  void complain(const toml::node& node, std::string_view what, std::string_view key) {
    if (error_.empty()) error_ = fmt::format("line {}: {} {}", node.source().begin.line, what, key);
  }

  template <typename Scalar>
  static bool read_scalar(const toml::node& node, Scalar& member) {
    const auto value = node.value<Scalar>();
    member = value.value_or(Scalar());
    return value.has_value();
  }
  static bool read(const toml::node& node, std::string& member) { return read_scalar(node, member); }
  static bool read(const toml::node& node, bool& member) { return read_scalar(node, member); }
  static bool read(const toml::node& node, uint16_t& member) { return read_scalar(node, member); }

  static bool read(const toml::node& node, PathAccess& member) {
    const auto word = node.value<std::string>();
    member = word == "write" ? PathAccess::write : PathAccess::read;
    return word == "write" || word == "read";
  }

  template <typename Item>
  bool read(const toml::node& node, std::map<std::string, Item>& member) {
    if (!node.is_table()) return false;
    bool all = true;
    for (const auto& [name, value] : *node.as_table()) all &= read(value, member[std::string(name.str())]);
    return all;
  }

  template <typename Item>
  bool read(const toml::node& node, std::optional<Item>& member) {
    return read(node, member.emplace());
  }

  template <typename Item>
  bool read(const toml::node& node, std::vector<Item>& member) {
    return node.is_array() && std::ranges::all_of(*node.as_array(), [&](const toml::node& item) {
             return read(item, member.emplace_back());
           });
  }

  template <typename Record>
  bool read(const toml::node& node, Record& member) {
    if (!node.is_table()) return false;
    Fields fields(*node.as_table(), error_);
    read_fields(fields, member);
    fields.refuse_others();
    return true;
  }

  const toml::table& table_;
  std::string& error_;
  std::vector<std::string_view> known_;
};

struct ToolGroup {
  Strings names;
  std::optional<Strings> labels;
  std::optional<bool> reads_only;
  std::map<std::string, Strings> aliases;  // By the name of the argument.
};

void read_fields(Fields& field, ToolGroup& group) {
  field("names", group.names);
  field("labels", group.labels);
  field("reads_only", group.reads_only);
  field("aliases", group.aliases);
}

void read_fields(Fields& field, Credential& credential) {
  field("variable", credential.variable);
  field("flags", credential.flags);
  field("header", credential.header);
  field("query", credential.query);
  field("plain", credential.plain);
  field("hosts", credential.hosts);
}

void read_grants(Fields& field, Grants& grants) {
  field("hosts", grants.hosts);
  field("read", grants.read);
  field("write", grants.write);
  field("listen", grants.listen);
  field("env", grants.env);
  field("arguments", grants.arguments);
  field("note", grants.note);
}

void read_fields(Fields& field, Site& site) {
  field("from", site.from);
  field("is", site.is);
  field("hosts", site.hosts);
}

void read_fields(Fields& field, Extra& extra) {
  read_grants(field, extra);
  field("when", extra.when);
  field("unless", extra.unless);
  field("exists", extra.exists);
  field("headless", extra.headless);
}

void read_fields(Fields& field, HostsFile& file) {
  field("from", file.from);
  field("path", file.path);
  field("key", file.key);
}

void read_fields(Fields& field, LoginFacts& login) {
  field("path", login.path);
  field("needs_client", login.needs_client);
  field("issuer", login.issuer);
  field("redirect_host", login.redirect_host);
  field("parameters", login.parameters);
  field("assume_pkce", login.assume_pkce);
  field("omit_resource", login.omit_resource);
}

void read_fields(Fields& field, Proposal& proposal) {
  read_grants(field, proposal);
  field("hosts_from", proposal.hosts_from);
  field("sites", proposal.sites);
  field("other_hosts", proposal.other_hosts);
  field("default_hosts", proposal.default_hosts);
  field("install_hosts", proposal.install_hosts);
  field("hosts_in", proposal.hosts_in);
  field("extras", proposal.extras);
  field("credentials", proposal.credentials);
  field("login", proposal.login);
  field("programs", proposal.programs);
  field("pass_env", proposal.pass_env);
  field("cwd", proposal.cwd);
  field("protect", proposal.protect);
  field("unprotect", proposal.unprotect);
  field("bounds", proposal.bounds);
  field("given_paths", proposal.given_paths);
  field("roots", proposal.roots);
  field("more_hosts", proposal.more_hosts);
  field("browser", proposal.browser);
}

}  // namespace

Result<Profile> parse_profile(std::string_view name, std::string_view toml) {
  const toml::parse_result parsed = toml::parse(toml);
  if (!parsed) return fail("line {}: {}", parsed.error().source().begin.line, parsed.error().description());

  Profile profile{.name = std::string(name)};
  std::vector<ToolGroup> groups;
  std::string error;
  Fields field(parsed.table(), error);
  field("matches", profile.matches);
  field("source", profile.source);
  field("labels", profile.labels);
  field("beyond_grants", profile.beyond_grants);
  field("tools", groups);
  field("propose", profile.proposal);
  field.refuse_others();
  if (!error.empty()) return fail("{}", error);

  for (const ToolGroup& group : groups) {
    std::vector<policy::ArgumentRule> args;
    args.reserve(group.aliases.size());
    for (const auto& [argument, aliases] : group.aliases)
      args.push_back({.name = argument, .aliases = aliases});
    for (const auto& pattern : group.names)
      profile.tools.push_back(
          {.pattern = pattern, .args = args, .labels = group.labels, .reads_only = group.reads_only});
  }
  return profile;
}

}  // namespace bulkhead::profiles
