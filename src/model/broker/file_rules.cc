#include "model/broker/file_rules.h"

#include <algorithm>

#include "lib/base/paths.h"

namespace bulkhead::broker {
namespace {

Judgement judgement_of(const FileRules& rules, const plan::Standing& standing) {
  if (standing.level == Level::free) return {};
  return {standing.level, std::string(standing.pattern), plan::is_built_in(rules.protection, standing)};
}

bool covers(const FixedGuard& guard, std::string_view path) {
  if (!path.starts_with(guard.path)) return false;
  const std::string_view rest = path.substr(guard.path.size());
  return rest.empty() || rest[0] == '/' || (guard.has_copies && (rest[0] == '.' || rest[0] == '~'));
}

// What plan::describe_standing knows it by, if anything.
std::string name_of(const FileRules& rules, const FixedGuard& guard) {
  const plan::Protection& known = rules.protection;
  for (const Strings* list : {&known.secret_files, &known.credentials, &known.hide}) {
    if (guard.level == Level::hidden && std::ranges::count(*list, guard.path) > 0) return guard.path;
  }
  return "";
}

}  // namespace

std::string_view root_of(const FileRules& rules, std::string_view path) {
  std::string_view deepest;
  for (const std::string& root : rules.roots) {
    if (root.size() > deepest.size() && is_within(path, root)) deepest = root;
  }
  return deepest;
}

Judgement judge(const FileRules& rules, std::string_view path, bool is_folder) {
  const std::string_view root = root_of(rules, path);
  if (root.empty()) return {};
  const FixedGuard* strongest = nullptr;
  for (const FixedGuard& guard : rules.fixed) {
    if ((strongest == nullptr || guard.level > strongest->level) && guard.path.size() >= root.size() &&
        covers(guard, path))
      strongest = &guard;
  }
  const plan::Standing standing = plan::standing_below(rules.protection, root, path, is_folder);
  if (strongest != nullptr && strongest->level >= standing.level)
    return {strongest->level, name_of(rules, *strongest)};
  Judgement judgement = judgement_of(rules, standing);
  judgement.is_packaged = judgement.level == Level::hidden && judgement.is_built_in && strongest == nullptr &&
                          plan::is_in_package(root, path);
  return judgement;
}

Judgement judge_way_through(const FileRules& rules, std::string_view path) {
  for (const FixedGuard& guard : rules.fixed) {
    if (is_within(guard.path, path)) return {guard.level};
  }
  const std::vector<plan::WayThrough> ways = plan::ways_through(rules.protection, path);
  return ways.empty() ? Judgement() : judgement_of(rules, ways.front().standing);
}

FileRules in_lower_case(FileRules rules) {
  plan::Protection& patterns = rules.protection;
  for (Strings* list : {&rules.roots, &patterns.protect, &patterns.hide, &patterns.unprotect}) {
    for (std::string& text : *list) text = ascii_lower(text);
  }
  for (FixedGuard& guard : rules.fixed) guard.path = ascii_lower(guard.path);
  return rules;
}

}  // namespace bulkhead::broker
