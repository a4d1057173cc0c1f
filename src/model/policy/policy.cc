#include "model/policy/policy.h"

namespace bulkhead::policy {

const Strings& Entry::command() const {
  static const Strings none;
  return local() != nullptr ? local()->command : container() != nullptr ? container()->command : none;
}

const std::string& Entry::cwd() const {
  static const std::string none;
  return local() != nullptr ? local()->cwd : container() != nullptr ? container()->cwd : none;
}

void Entry::set_command(Strings command) {
  if (remote() == nullptr)
    (local() != nullptr ? local()->command : container()->command) = std::move(command);
}

void Entry::set_cwd(std::string cwd) {
  if (remote() == nullptr) (local() != nullptr ? local()->cwd : container()->cwd) = std::move(cwd);
}

Strings build_folders() {
  return {"node_modules", "__pycache__", ".venv",   "target", "build",       "dist",          ".next",
          ".nuxt",        ".cache",      ".gradle", ".tox",   ".mypy_cache", ".pytest_cache", ".ruff_cache"};
}

}  // namespace bulkhead::policy
