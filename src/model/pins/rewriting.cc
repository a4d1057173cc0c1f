#include "model/pins/rewriting.h"

#include <cctype>

namespace bulkhead::trust {
namespace {

bool continues_name(std::string_view rest) {
  if (rest.starts_with('.')) rest.remove_prefix(1);  // Perhaps just the end of a sentence.
  return !rest.empty() &&
         (std::isalnum(static_cast<unsigned char>(rest[0])) != 0 || rest[0] == '_' || rest[0] == '-');
}

}  // namespace

void rewrite_strings(Json& value, const std::function<std::string(std::string_view)>& rewrite) {
  if (value.is_string()) value = rewrite(value.get_string());
  if (auto* array = value.if_array()) {
    for (Json& item : *array) rewrite_strings(item, rewrite);
  }
  if (auto* object = value.if_object()) {
    for (auto& item : *object) rewrite_strings(item.value(), rewrite);
  }
}

std::string replace_folder(std::string_view text, std::string_view folder, std::string_view by,
                           bool and_below) {
  std::string replaced;
  for (size_t at = 0;
       !folder.empty() && folder != "/" && (at = text.find(folder)) != std::string_view::npos;) {
    const std::string_view rest = text.substr(at + folder.size());
    const bool is_whole = !continues_name(rest) && (and_below || !rest.starts_with('/'));
    replaced.append(text.substr(0, at)).append(is_whole ? by : folder);
    text = rest;
  }
  return replaced.append(text);
}

}  // namespace bulkhead::trust
