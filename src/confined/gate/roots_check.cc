#include <algorithm>
#include <set>

#include "confined/gate/permission_checks.h"
#include "lib/base/paths.h"
#include "lib/net/url.h"

namespace bulkhead::gate {
namespace {

// Empty unless it is a plain local path.
std::string root_path(json::Value root) {
  const std::string uri = root["uri"].text();
  for (const std::string_view prefix : {"file:///", "file://localhost/"}) {
    if (!uri.starts_with(prefix)) continue;
    std::string path = net::percent_decode(std::string_view(uri).substr(prefix.size() - 1));
    if (std::ranges::count(split(path, '/'), "..") == 0) return path;
  }
  return {};
}

std::string root_for(const std::string& folder) {
  const std::string uri = "file://" + replace_all(net::percent_encode(folder), "%2F", "/");
  return fmt::format(R"({{"uri":{},"name":{}}})", json_quote(uri), json_quote(file_name(folder)));
}

class RootsCheck final : public Check {
 public:
  explicit RootsCheck(const Strings& granted) : granted_(granted) {}

  void check(const Passage& passage, Assessment& assessment) override {
    if (passage.method == "roots/list") narrow(passage.message.result()["roots"], assessment);
    for (const json::Value response : passage.message.params()["inputResponses"])
      narrow(response["roots"], assessment);
  }

 private:
  void narrow(json::Value roots, Assessment& assessment) const {
    std::set<std::string> granted_parts;
    for (const json::Value root : roots) {
      const std::string path = root_path(root);
      if (std::ranges::any_of(granted_, [&](const auto& folder) { return is_within(path, folder); }))
        continue;
      assessment.splices.remove(roots, root);
      for (const auto& folder : granted_) {
        if (is_within(folder, path)) granted_parts.insert(folder);
      }
    }
    for (const auto& folder : granted_parts) assessment.splices.append(roots, root_for(folder));
    if (!assessment.splices.empty())
      assessment.notes.push_back({EventKind::message, Verdict::rewrite, "roots/list", RuleId::roots,
                                  "the client's roots were narrowed to the grants"});
  }

  const Strings& granted_;
};

}  // namespace

std::unique_ptr<Check> make_roots_check(const Strings& granted_folders) {
  return std::make_unique<RootsCheck>(granted_folders);
}

}  // namespace bulkhead::gate
