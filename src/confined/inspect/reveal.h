#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace bulkhead::inspect {

// What revealing came across that ordinary text does not contain.
struct Disguises {
  size_t smuggled = 0;        // Characters spelt in tags, or in runs of variation selectors.
  size_t invisible = 0;       // Zero-width characters within ASCII words, or in runs.
  size_t bidi_overrides = 0;  // Controls that show text backwards.
  size_t concealing = 0;      // Terminal escapes that hide or overwrite text.
  std::string smuggled_text;  // The beginning of it.
};

// Turns text into what a model could read from it: drops invisible characters, terminal escapes and comments
// within a word, and decodes tag characters and the escapes of URLs, HTML and JSON.
// Consumes `text` and appends to `out`, until that has at least `enough` bytes.
void reveal(std::string_view& text, std::string& out, size_t enough, Disguises& disguises);

std::string revealed(std::string_view text);

inline bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

}  // namespace bulkhead::inspect
