#pragma once

#include <set>
#include <string>
#include <string_view>

#include "lib/base/text.h"

// How the managed policy names servers and packages. A selector is an entry's name, or KIND:WHAT for what a
// server is. Either may have "*" and "?".
namespace bulkhead::managed {

// What a server is, as "npm:PKG", "pypi:PKG", "url:HOST", "image:NAME", "program:NAME" and "profile:NAME".
using Traits = std::set<std::string>;

// One package or image. Its name is a trait. The version of an image is ":TAG", "@DIGEST" or both.
struct Release {
  std::string name;
  std::string version;

  std::string text() const;
};

// Each says what is wrong with the text, or returns an empty string.
std::string selector_complaint(const std::string& selector);
std::string package_selector_complaint(const std::string& selector);

bool selects(std::string_view selector, std::string_view entry_name, const Traits& traits);
bool any_selects(const Strings& selectors, std::string_view entry_name, const Traits& traits);

// With an empty version, whether some version of it would be selected.
bool any_selects(const Strings& package_selectors, const Release& release);

// Each trait has one spelling.
std::string pypi_trait(std::string_view name);
Release image_release(std::string_view reference);

}  // namespace bulkhead::managed
