#pragma once

#include <array>
#include <functional>
#include <string>
#include <string_view>

#include "confined/inspect/encoded.h"
#include "confined/inspect/reveal.h"

namespace bulkhead::inspect {

// Yields each way to read a text: with its disguises removed (reveal.h), and then the base64 and hex in it
// decoded, up to three encodings deep. Memory is bounded,
// so a long text comes as overlapping pieces.
class Layers {
 public:
  using Visit = std::function<void(std::string_view piece, bool decoded)>;

  // Returns the disguises of the outermost layer, with what was smuggled in any.
  Disguises read(std::string_view text, Probing probing, const Visit& visit) {
    return read(text, 0, probing, visit);
  }

 private:
  struct Layer {
    std::string piece;
    std::string decoded;
  };

  Disguises read(std::string_view text, size_t depth, Probing probing, const Visit& visit);

  std::array<Layer, 4> layers_;
};

}  // namespace bulkhead::inspect
