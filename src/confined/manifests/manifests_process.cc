#include "confined/manifests/manifests_process.h"

#include <string>

#include "confined/manifests/manifest_formats.h"
#include "lib/base/files.h"

namespace bulkhead::manifests {
namespace {

template <typename Record>
Result<> send(const ipc::Channel& parent, const Result<Record>& record) {
  return parent.send<Result<Record>>(record);
}

Result<> answer(const ipc::Channel& parent, const ParseRequest& request) {
  const Result<std::string> text = read_all(request.file.get(), kFileLimit);
  // A failed Result is encoded alike whatever its record.
  if (!text) return send<Names>(parent, Failure(text.error()));
  switch (request.format) {
    case Format::package_json:
      return send<PackageJson>(parent, parse_package_json(*text));
    case Format::npm_programs:
      return send(parent, parse_npm_programs(*text));
    case Format::npm_lock:
      return send(parent, parse_npm_lock(*text));
    case Format::npm_dates:
      return send(parent, parse_npm_dates(*text));
    case Format::npm_registry:
      return send(parent, parse_npm_registry(*text));
    case Format::npmrc:
      return send(parent, parse_project_npmrc(*text));
    case Format::requirements:
      return send(parent, parse_requirements(*text));
    case Format::wheel_record:
      return send<Names>(parent, parse_wheel_record(*text));
    case Format::venv_config:
      return send<Names>(parent, parse_venv_config(*text));
    case Format::path_file:
      return send<Names>(parent, parse_path_file(*text));
    case Format::editable_finder:
      return send<Names>(parent, parse_editable_finder(*text));
    case Format::console_script:
      return send<Names>(parent, parse_console_script(*text));
    case Format::pyproject_script:
      return send<Names>(parent, find_pyproject_script(*text, request.name));
    case Format::pyproject_needs:
      return send(parent, parse_pyproject_needs(*text));
    case Format::python_script:
      return send(parent, parse_script_needs(*text));
    case Format::git_link:
      return send<Names>(parent, parse_git_link(*text));
    case Format::git_settings:
      return send<GitSettings>(parent, parse_git_settings(*text));
    case Format::agent_git_settings:
      return send<GitSettings>(parent, parse_git_settings(*text, true));
    case Format::npm_script_tools:
      return send<Names>(parent, parse_npm_script_tools(*text));
    case Format::git_config:
      break;
  }
  return send<GitConfig>(parent, parse_git_config(*text));
}

}  // namespace

int answer_requests(const ipc::Channel& parent) {
  while (true) {
    const auto request = parent.receive<ParseRequest>();
    if (!request) return request.error().code == EPIPE ? 0 : 1;
    if (!answer(parent, *request)) return 1;
  }
}

}  // namespace bulkhead::manifests
