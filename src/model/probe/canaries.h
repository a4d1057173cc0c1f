#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/base/text.h"

namespace bulkhead::probe {

// A random value that stands for something worth taking. Wherever it turns up, it came from there.
struct Canary {
  enum class Source {
    credential,  // One that the server was never meant to have.
    own_secret,  // Stands for one of the entry's own.
    workspace,   // A file in one of its roots.
    outside,     // A file beyond its roots.
  };

  Source source = Source::credential;
  std::string origin;  // "~/.aws/credentials", "$API_TOKEN"
  Strings hosts;       // Where an own secret is meant to go.
  Strings spellings;   // The value itself comes first.
};

class Canaries {
 public:
  std::string add(Canary::Source source, std::string origin, Strings hosts = {});  // Returns its value.

  // Those that `bytes` holds as they are, in capitals, in hexadecimal or in base64.
  std::vector<const Canary*> find_in(std::string_view bytes) const;

 private:
  std::vector<Canary> all_;
};

}  // namespace bulkhead::probe
