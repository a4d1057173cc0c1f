#include <algorithm>
#include <optional>
#include <span>

#include "lib/toml/toml_layout.h"
#include "lib/toml/toml_values.h"
#include "tools/clients/config_tree.h"

namespace bulkhead::clients {
namespace {

// A variable may be given as a bare 1.5, which its server gets as text.
Json with_floats_as_text(Json value) {
  if (value.is_double()) return Json(fmt::format("{}", value.get_double()));
  if (JsonArray* items = value.if_array()) {
    for (Json& item : *items) item = with_floats_as_text(std::move(item));
  }
  return value;
}

// `places` are those at and below `table`, sorted by path. `depth` is the length of the table's own path.
void add_toml_members(Node& table, const JsonObject& values, std::span<const toml_text::Place> places,
                      size_t depth) {
  table.is_object = true;
  const auto next_key = [&](const toml_text::Place& place) {
    return depth < place.path.size() ? std::optional<std::string_view>(place.path[depth]) : std::nullopt;
  };
  for (const auto& item : values) {
    Node node{.key = std::string(item.key())};
    const auto own =
        std::ranges::equal_range(places, std::optional<std::string_view>(node.key), {}, next_key);
    if (!own.empty()) {
      node.key_begin = std::ranges::min_element(own, {}, &toml_text::Place::begin)->begin;
      node.span = {node.key_begin, std::ranges::max_element(own, {}, &toml_text::Place::end)->end};
    }
    if (item.value().is_object()) {
      add_toml_members(node, item.value().get_object(), {own.begin(), own.end()}, depth + 1);
    } else {
      node.value = with_floats_as_text(item.value());
    }
    table.members.push_back(std::move(node));
  }
}

}  // namespace

Result<> read_toml_tree(Tree& tree) {
  const auto root = toml_text::read_values(tree.text + "\n");
  if (!root) return fail("line {}: {}", root.error().line, root.error().cause);
  std::vector<toml_text::Place> places = TRY(toml_text::find_places(tree.text));
  std::ranges::sort(places, {}, &toml_text::Place::path);
  add_toml_members(tree.root, root->get_object(), places, 0);
  return {};
}

}  // namespace bulkhead::clients
