#pragma once

#include <unistd.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "support/scratch.h"

namespace bulkhead::testing {

// Writes the folder "srv", with every kind of entry that a digest treats differently, and returns its path.
// Tests hold the digests that the first release made of it, so it must never change.
inline std::string write_sample_tree(const Scratch& scratch) {
  for (const auto& [name, bytes] : {std::pair{"package.json", R"({"name":"srv"})"},
                                    {"main.js", "main"},
                                    {"lib/a.js", "a"},
                                    {"lib.js", "b"},
                                    {"lib.d/c.py", "c"},
                                    {"notes.txt", "data"},
                                    {"LICENSE", "plain"},
                                    {".git/hook.sh", "hook"},
                                    {"node_modules/dep/index.js", "dep"},
                                    {"node_modules/.package-lock.json", "{}"}}) {
    scratch.write(join_path("srv", name), bytes);
  }
  scratch.write("srv/run", "run", 0755);
  must(make_folders(scratch.path("srv/empty")));
  for (const auto& [name, text] :
       {std::pair{"link.js", "lib/a.js"}, {"linked", "lib"}, {"dangling.js", "absent"}}) {
    if (::symlink(text, scratch.path(join_path("srv", name)).c_str()) != 0)
      throw std::runtime_error("cannot make a symlink");
  }
  return scratch.path("srv");
}

}  // namespace bulkhead::testing
