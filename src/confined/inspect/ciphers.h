#pragma once

#include <string_view>

#include "lib/base/text.h"

namespace bulkhead::inspect {

// Other ways in which a model might read `text`: as ROT13, backwards, with digits for letters, with letters
// s p a c e d out, or as wordsRunTogether. Only those for which the text gives some cause.
Strings decipherings(std::string_view text);

}  // namespace bulkhead::inspect
