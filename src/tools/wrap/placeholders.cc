#include "tools/wrap/placeholders.h"

#include <algorithm>
#include <cctype>

#include "model/credentials/credential_names.h"

namespace bulkhead::wrap {
namespace {

using clients::Expansion;

size_t placeholder_size(std::string_view text, Expansion expansion) {
  const bool bare = expansion == Expansion::bare && (text.starts_with("{env:") || text.starts_with("{file:"));
  if (bare || text.starts_with("${")) return text.find('}') + 1;  // Zero if it is never closed.
  if (expansion != Expansion::shell || !text.starts_with('$')) return 0;
  const size_t size = std::find_if_not(text.begin() + 1, text.end(), is_name_character) - text.begin();
  return size > 1 ? size : 0;
}

Piece classify(std::string_view written, Expansion expansion) {
  std::string_view inner = written.substr(written.starts_with("${") ? 2 : 1);
  if (written.ends_with('}')) inner.remove_suffix(1);
  Piece piece{.kind = Piece::Kind::opaque,
              .written = std::string(written),
              .name = credentials::variable_name_for(inner)};
  if (expansion == Expansion::editor) {
    if (inner == "workspaceFolder" || inner == "workspaceRoot") piece.kind = Piece::Kind::workspace;
    if (inner == "userHome") piece.kind = Piece::Kind::home;
    if (inner == "/" || inner == "pathSeparator") return {.written = "/"};
    if (piece.kind != Piece::Kind::opaque) return piece;
  }
  if (inner.starts_with("env:")) inner.remove_prefix(4);
  const size_t dash = inner.find(":-");
  const std::string_view name = inner.substr(0, dash);
  if (name.empty() || !std::ranges::all_of(name, is_name_character)) return piece;

  piece.kind = name == "HOME" ? Piece::Kind::home : Piece::Kind::variable;
  piece.name = name;
  if (dash != std::string_view::npos) piece.fallback = inner.substr(dash + 2);
  return piece;
}

}  // namespace

bool is_name_character(unsigned char c) { return std::isalnum(c) != 0 || c == '_'; }

std::vector<Piece> split_placeholders(std::string_view text, Expansion expansion) {
  std::vector<Piece> pieces;
  while (!text.empty()) {
    const size_t size = placeholder_size(text, expansion);
    if (size > 0) {
      pieces.push_back(classify(text.substr(0, size), expansion));
    } else {
      if (pieces.empty() || pieces.back().kind != Piece::Kind::text) pieces.emplace_back();
      pieces.back().written += text.front();
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return pieces;
}

bool has_placeholder(std::string_view text, Expansion expansion) {
  return std::ranges::any_of(split_placeholders(text, expansion),
                             [](const Piece& piece) { return piece.kind != Piece::Kind::text; });
}

}  // namespace bulkhead::wrap
