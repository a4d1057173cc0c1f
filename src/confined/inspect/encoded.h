#pragma once

#include <string>
#include <string_view>

namespace bulkhead::inspect {

// How many digits lie between the places at which a long run is tried for text. A whole number of groups.
enum class Probing { sparse = 192, dense = 12 };

// Finds runs of base64 (either alphabet) and of hex that decode to text, and appends each decoding to `out`
// as a line. A run may be wrapped, and may begin anywhere in a group. Bytes that are not text become spaces.
void decode_runs(std::string_view text, Probing probing, std::string& out);

}  // namespace bulkhead::inspect
