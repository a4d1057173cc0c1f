#pragma once

#include <cstddef>
#include <string>
#include <utility>

#include "lib/base/process.h"
#include "lib/ipc/channel.h"
#include "model/manifests/manifest_records.h"

namespace bulkhead::manifests {

// Learns what files that strangers wrote say, without reading a byte of them. It opens each file and hands
// the descriptor to a confined parser, which can open nothing itself. One parser serves all of a Reader's
// files: it starts with the first, and ends with the Reader.
//
// `Record` is the one that Format names. It is the parser's word: check a path in it before acting on it.
class Reader {
 public:
  template <typename Record>
  Result<Record> parse(Format format, Fd file, const std::string& name = {}) {
    const size_t longest_answer = TRY(ask({format, std::move(file), name}));
    auto answer = channel_.receive<Result<Record>>(longest_answer);
    if (!answer) return end_parser(answer.error());
    return *std::move(answer);
  }

  // For a file that need not be there. The record is empty, and no parser starts, unless `path` leads to a
  // regular file that can be read, is not empty, and is no larger than such a file should be.
  template <typename Record>
  Result<Record> parse_if_present(Format format, const std::string& path, const std::string& name = {}) {
    Fd file = open_if_worth_parsing(format, path);
    if (!file) return Record{};
    return parse<Record>(format, std::move(file), name);
  }

 private:
  static Fd open_if_worth_parsing(Format format, const std::string& path);
  Result<> start_parser();
  Result<size_t> ask(const ParseRequest& request);  // Returns how many bytes the answer may have.
  Failure end_parser(const Error& cause);

  Process parser_;
  ipc::Channel channel_;
};

}  // namespace bulkhead::manifests
