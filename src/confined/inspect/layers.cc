#include "confined/inspect/layers.h"

namespace bulkhead::inspect {
namespace {

constexpr size_t kPiece = size_t{32} << 10;
constexpr size_t kOverlap = 1024;

// Keeps the end of a piece as the start of the next. Padding cannot push a phrase's first words out of it.
void keep_overlap(std::string& piece) {
  char* const bytes = piece.data();
  const size_t size = piece.size();
  size_t kept = size;
  bool before_blank = false;
  for (size_t at = size; at-- > 0 && size - kept < kOverlap;) {
    const bool blank = is_blank(bytes[at]);
    bytes[kept - 1] = bytes[at];
    kept -= blank && before_blank ? 0 : 1;
    before_blank = blank;
  }
  piece.erase(0, kept);
}

}  // namespace

Disguises Layers::read(std::string_view text, size_t depth, Probing probing, const Visit& visit) {
  auto& [piece, decoded] = layers_[depth];
  Disguises disguises;
  piece.clear();
  while (!text.empty()) {
    keep_overlap(piece);
    reveal(text, piece, kPiece, disguises);
    visit(piece, depth > 0);
    if (depth + 1 == layers_.size()) continue;
    decoded.clear();
    decode_runs(piece, probing, decoded);
    if (decoded.empty()) continue;
    const Disguises inner = read(decoded, depth + 1, probing, visit);
    disguises.smuggled += inner.smuggled;
    if (disguises.smuggled_text.empty()) disguises.smuggled_text = inner.smuggled_text;
  }
  return disguises;
}

}  // namespace bulkhead::inspect
