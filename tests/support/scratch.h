#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <string>

#include "lib/base/files.h"
#include "lib/base/paths.h"

namespace bulkhead::testing {

// The value of a Result that the test needs to have succeeded.
template <typename T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

// The message of a Result that should have failed.
template <typename T>
std::string error_of(const Result<T>& result) {
  return result ? "(succeeded)" : result.error().message;
}

// A temporary folder, removed with all in it.
class Scratch {
 public:
  Scratch() {
    if (::mkdtemp(root_.data()) == nullptr) throw std::runtime_error("cannot make a scratch folder");
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::ignore = remove_tree(root_); }

  std::string path(std::string_view name = {}) const { return join_path(root_, name); }

  std::string write(std::string_view name, std::string_view bytes, mode_t mode = 0644) const {
    must(make_folders(parent_path(path(name))));
    must(replace_file(path(name), bytes, mode));
    return path(name);
  }

 private:
  std::string root_ = "/tmp/bulkhead-test.XXXXXX";
};

}  // namespace bulkhead::testing
