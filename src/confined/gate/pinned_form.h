#pragma once

#include <string>

#include "confined/gate/gate_process.h"
#include "lib/base/text.h"
#include "lib/json/document.h"
#include "lib/json/json.h"

namespace bulkhead::gate {

// A definition as it is pinned: canonical, with "~" for the home folder and without the secrets. It is made
// from the parse that the checks saw, so no second parser can read the definition differently.
Json pinned_form(json::Value definition, const PrivateTexts& private_texts);

}  // namespace bulkhead::gate
