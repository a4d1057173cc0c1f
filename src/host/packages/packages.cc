#include "host/packages/packages.h"

#include "host/packages/cache.h"
#include "host/packages/installer.h"
#include "host/packages/package_rules.h"
#include "lib/base/files.h"
#include "lib/base/hash.h"

namespace bulkhead::packages {
namespace {

constexpr int64_t kRecordVersion = 1;

// The lock may store an object's members in any order.
void add_sorted(Sha256& digest, const Json& value) {
  if (!value.is_object()) {
    digest.update(value.is_array() ? "[" : to_json(value)).update(",");
    if (!value.is_array()) return;
    for (const Json& element : value.get_array()) add_sorted(digest, element);
    digest.update("]");
    return;
  }
  std::map<std::string_view, const Json*> members;
  for (const auto& item : value.get_object()) members.emplace(item.key(), &item.value());
  digest.update("{");
  for (const auto& [key, item] : members) add_sorted(digest.update(json_quote(key)), *item);
  digest.update("}");
}

struct Installed {
  Tree tree;
  Json record;
};

// Finds or makes the tree for one request.
class Provider {
 public:
  explicit Provider(const Invocation& invocation)
      : invocation_(invocation),
        is_npm_(invocation.request.ecosystem == Ecosystem::npm),
        installer_(is_npm_ ? make_npm_installer(invocation) : make_uv_installer(invocation)),
        cache_(invocation.caller.folders) {}

  const Installer& installer() const { return *installer_; }

  Result<Installed> provide(const Json& pinned, const RunStep& run) {
    if (integer_member(pinned, "version") > kRecordVersion) {
      return fail("the lock's package record for {} was written by a newer bulkhead. Upgrade this one",
                  name());
    }
    Json record = JsonObject{{"version", kRecordVersion},
                             {"manager", is_npm_ ? "npm" : "uv"},
                             {"request", to_json_array(invocation_.request.identity())}};
    const std::string folder = cache_.staging(label(record, ""));
    if (!pinned.is_null() &&
        (!member(pinned, "resolution").is_object() || strings_member(pinned, "request").empty())) {
      return fail(
          "the lock's package record for {0} is damaged. Restore the lock, or run: bulkhead approve {0} "
          "--upgrade",
          name());
    }
    if (member(pinned, "manager") == member(record, "manager") &&
        member(pinned, "request") == member(record, "request")) {
      record = pinned;
    }
    if (!invocation_.entry.imposed.is_bound)
      return fail("the managed policy was not consulted for {}", name());
    TRY(with_way_on(check_releases(invocation_, member(record, "resolution"))));
    if (auto found = TRY(find_usable(record))) return std::move(*found);

    const auto staging = TRY(StagingArea::open(folder, invocation_.entry, run));
    if (auto found = TRY(find_usable(record)))
      return std::move(*found);  // Another launch installed it while we waited.
    const Strings& more_hosts = invocation_.entry.install_hosts;
    say("installing {} for {}, in a sandbox that reaches only the registry{}",
        visible(join(invocation_.request.specs, " ")), name(),
        more_hosts.empty() ? "" : " and " + join(more_hosts, ", "));
    cache_.sweep();
    TRY(installer_->set_up(*staging, member(record, "resolution")));
    if (member(record, "resolution").is_null()) {
      Json resolution = TRY(resolve(*staging));
      record.get_object()["resolution"] = std::move(resolution);
      TRY(check_releases(invocation_, member(record, "resolution")));
      TRY(check_ages(*staging, record));
    } else {
      TRY(with_way_on(check_ages(*staging, record)));
    }
    if (auto found = TRY(find_installed(record))) return std::move(*found);
    return install(*staging, std::move(record));
  }

 private:
  std::string name() const { return shell_quote(invocation_.entry.name); }

  Result<> with_way_on(Result<> checked) const {
    if (checked) return {};
    return fail("{}. The lock pins that; to look for other versions: bulkhead approve {} --upgrade",
                checked.error().message, name());
  }

  Result<Json> resolve(StagingArea& staging) {
    auto resolution = installer_->resolve(staging);
    if (resolution || cutoff_.empty() || staging.was_refused()) return resolution;
    return fail_for_age(invocation_.entry, "with that limit bulkhead " + resolution.error().message);
  }

  KnownAges ages_of(const Json& record) const { return {invocation_.caller.folders, label(record, "")}; }
  bool is_known_to_be_old(const Json& record) const {
    return cutoff_.empty() || ages_of(record).are_before(cutoff_);
  }

  Result<> check_ages(StagingArea& staging, const Json& record) {
    if (is_known_to_be_old(record)) return {};
    return ages_of(record).note(TRY(installer_->check_ages(staging, member(record, "resolution"), cutoff_)));
  }

  Result<std::optional<Installed>> find_usable(const Json& record) const {
    return is_known_to_be_old(record) ? find_installed(record) : std::nullopt;
  }

  std::string label(const Json& record, std::string_view runtime) const {
    Sha256 digest;
    for (const char* key : {"version", "manager", "request", "resolution"})
      add_sorted(digest, member(record, key));
    const std::string package = name_in_spec(invocation_.request.specs.front());
    return fmt::format("{}-{}", package.empty() ? "package" : replace_all(package.substr(0, 100), "/", "+"),
                       to_hex(digest.update(runtime).finish().substr(0, 16)));
  }

  std::string tree_id(const Json& record) const {
    // A script that did without a host may make another tree with it.
    return label(record, installer_->runtime(member(record, "resolution")) +
                             join(invocation_.entry.install_hosts, " "));
  }

  // The first machine of each platform adds its digest to the record. Later ones must arrive at the same.
  Result<> check_or_add_digest(Json& record, const Unpacked& unpacked) const {
    const Json& pinned = member(member(record, "digests"), unpacked.platform);
    if (!pinned.is_null() && pinned != Json(unpacked.digest)) {
      return fail(
          "the files of {} are not those that the lock pins, so it will not run. If you trust the registry's "
          "present ones: bulkhead approve {} --upgrade",
          summarize(record), name());
    }
    JsonObject digests = object_member(record, "digests");
    digests[unpacked.platform] = unpacked.digest;
    record.get_object()["digests"] = std::move(digests);
    return {};
  }

  Result<std::optional<Installed>> find_installed(Json record) const {
    if (member(record, "resolution").is_null()) return std::nullopt;
    auto tree = TRY(cache_.open(tree_id(record)));
    if (!tree || !installer_->can_still_run(*tree)) return std::nullopt;
    const Unpacked unpacked{string_member(tree->facts, "platform"), string_member(tree->facts, "digest")};
    TRY(check_or_add_digest(record, unpacked));
    return Installed{std::move(*tree), std::move(record)};
  }

  Result<Installed> install(StagingArea& staging, Json record) {
    const Json resolution = member(record, "resolution");
    const Unpacked unpacked = TRY(installer_->unpack(staging, resolution));
    TRY(check_or_add_digest(record, unpacked));
    JsonObject facts = TRY(installer_->finish(staging, resolution));
    facts["platform"] = unpacked.platform;
    facts["digest"] = unpacked.digest;
    Tree tree = TRY(cache_.publish(tree_id(record), staging.package.outside, facts));
    say("installed {}", summarize(record));
    if (staging.was_refused()) say("it may lack something. {}", staging.describe_refusals());
    return Installed{std::move(tree), std::move(record)};
  }

  Invocation invocation_;
  bool is_npm_;
  std::unique_ptr<Installer> installer_;
  Cache cache_;
  const std::string cutoff_ = release_cutoff(invocation_.entry);
};

Result<Request> request_of(const policy::Entry& entry) {
  auto request = TRY(parse_request(entry.command()));
  if (!request)
    return fail_usage("{} is not installed by npx or uvx, so it has no package to upgrade", entry.name);
  return std::move(*request);
}

}  // namespace

Result<Prepared> prepare(const policy::Entry& entry, const Caller& caller, const Json& pinned,
                         const RunStep& run, const std::string& data_key) {
  const Request request = TRY(request_of(entry));
  Provider provider({request, entry, caller, data_key});
  Installed installed = TRY(provider.provide(pinned, run));
  Tree& tree = installed.tree;
  tree.path = TRY(real_path(tree.path));
  const std::string place = entry.has_namespaces() ? std::string(kPackageMountPoint) : tree.path;
  Prepared prepared{.mounts = {{sandbox::Mount::Kind::read, tree.path, place}},
                    .record = std::move(installed.record)};
  TRY(provider.installer().add_command(tree, place, prepared));
  prepared.command.insert(prepared.command.end(), request.arguments.begin(), request.arguments.end());
  prepared.in_use = std::move(tree.in_use);
  return prepared;
}

Result<Json> upgrade(const policy::Entry& entry, const Caller& caller, const RunStep& run) {
  const Request request = TRY(request_of(entry));
  Installed installed = TRY(Provider({request, entry, caller}).provide(nullptr, run));
  return std::move(installed.record);
}

}  // namespace bulkhead::packages
