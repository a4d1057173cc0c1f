#pragma once

#include <string>
#include <string_view>

#include "lib/base/text.h"

// A policy should hold no credential, but people paste them. These keep one from being copied onward, into
// an error or the lock: what looks like one becomes "<hidden DIGEST>", so a change to it still shows.
// Locks pin this text, so it must stay the same for the same input, or users are asked to approve again.
namespace bulkhead::credentials {

// "<hidden DIGEST>"
std::string hidden(std::string_view text);

// Hides long random-looking words, and a URL's password and credential parameters.
std::string mask_tokens(std::string_view text);

// Also hides the whole value of a variable, header or flag whose name says that it is a credential.
std::string mask_value(std::string_view name, std::string_view value);
Strings mask_arguments(const Strings& arguments);

}  // namespace bulkhead::credentials
