// Both ends of a timed MCP conversation, fast enough that what stands between them is what is measured.
//
//   relay_bench server TOOLS RESULT_BYTES
//   relay_bench client CALLS COMMAND...      prints its figures as JSON
//
// Arguments are 1 KiB of text, and no two arguments or results are alike.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <random>

#include "lib/base/event_loop.h"
#include "lib/base/process.h"

namespace bulkhead {
namespace {

// Sentences of common words and made-up names, as a JSON string's content.
std::string prose(size_t size, uint32_t seed) {
  const auto words = split(
      "the of and to in is that for it with as on be at by this from or an are not but have was which one "
      "when file "
      "value function return server request error result test build user data list string number change read "
      "write "
      "path name line table index cache version module config option default should because after before "
      "each",
      ' ');
  std::minstd_rand random(seed);
  std::string text;
  while (text.size() < size) {
    const auto dice = random();
    text += dice % 11 == 0 ? fmt::format("item_{}", random() % 100000) : words[random() % words.size()];
    text += dice % 13 == 0 ? ".\\n" : dice % 17 == 0 ? ", " : " ";
  }
  return text;
}

class LineReader {
 public:
  explicit LineReader(int fd) : fd_(fd), buffer_(size_t{1} << 20, '\0') {}

  // Valid until the next call; empty at the end.
  std::string_view next() {
    std::memmove(buffer_.data(), buffer_.data() + taken_, size_ -= taken_);
    for (size_t searched = 0;;) {
      const size_t end = std::string_view(buffer_.data(), size_).find('\n', searched);
      if (end != std::string_view::npos) return {buffer_.data(), taken_ = end + 1};
      searched = size_;
      if (size_ == buffer_.size()) buffer_.resize(2 * size_);
      const ssize_t count = ::read(fd_, buffer_.data() + size_, buffer_.size() - size_);
      if (count <= 0) return {};
      size_ += count;
    }
  }

 private:
  int fd_;
  std::string buffer_;
  size_t size_ = 0;
  size_t taken_ = 0;
};

// Cuts distinct stretches out of one long text.
class Passages {
 public:
  Passages(size_t size, uint32_t seed)
      : size_(size), text_(prose(std::max<size_t>(8 * size, 48 << 20), seed)) {}

  std::string_view next() {
    if (at_ + size_ + 100 > text_.size()) at_ = 0;
    const size_t begin = text_.find(' ', at_);
    at_ = text_.find(' ', begin + size_);
    return std::string_view(text_).substr(begin, at_ - begin);
  }

 private:
  size_t size_;
  std::string text_;
  size_t at_ = 0;
};

std::string tool_list(int64_t count) {
  Strings tools;
  for (int64_t i = 0; i < count; ++i) {
    tools.push_back(fmt::format(
        R"({{"name":"tool_{}","description":"{}","inputSchema":{{"type":"object","properties":{{"text":{{"type":"string"}}}}}}}})",
        i, prose(300, static_cast<uint32_t>(i + 7))));
  }
  return fmt::format(R"({{"tools":[{}]}})", join(tools, ","));
}

Result<> serve(int64_t tools, int64_t result_bytes) {
  Passages passages(result_bytes, 1);
  const std::string list = tool_list(tools);
  LineReader lines(STDIN_FILENO);
  std::string answer;
  for (std::string_view line; !(line = lines.next()).empty();) {
    const size_t id = line.find("\"id\":");
    if (id == std::string_view::npos) continue;
    answer.assign(R"({"jsonrpc":"2.0",)")
        .append(line.substr(id, line.find(',', id) - id))
        .append(",\"result\":");
    if (line.contains("\"tools/call\"")) {
      answer.append(R"({"content":[{"type":"text","text":")").append(passages.next()).append("\"}]}");
    } else if (line.contains("\"tools/list\"")) {
      answer.append(list);
    } else {
      answer.append(
          R"({"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"bench","version":"1"}})");
    }
    TRY(write_all(STDOUT_FILENO, answer.append("}\n")));
  }
  return {};
}

Result<> converse(int64_t calls, const Strings& command, const Environment& environment) {
  Passages passages(1024, 2);
  Pipe inward = TRY(make_pipe());
  Pipe outward = TRY(make_pipe());
  const Program program{.arguments = command,
                        .input = inward.read.get(),
                        .output = outward.write.get(),
                        .errors = STDERR_FILENO};
  Process child = TRY(start_program(program, environment));
  outward.write.close();
  LineReader lines(outward.read.get());
  int64_t id = 0;
  const auto microseconds_for = [&](std::string_view method, std::string_view params) -> Result<double> {
    const std::string request = fmt::format(
        "{{\"jsonrpc\":\"2.0\",\"id\":{},\"method\":\"{}\",\"params\":{}}}\n", ++id, method, params);
    const auto start = Clock::now();
    TRY(write_all(inward.write.get(), request));
    const std::string_view answer = lines.next();
    const std::chrono::duration<double, std::micro> taken = Clock::now() - start;
    if (!answer.substr(0, 100).contains("\"result\"") || answer.ends_with("\"isError\":true}}\n"))
      return fail("{} failed: {}", method, answer.substr(0, 500));
    return taken.count();
  };

  TRY(microseconds_for(
      "initialize", R"({"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench"}})"));
  const double listing = TRY(microseconds_for("tools/list", "{}"));
  std::vector<double> times;
  double total = 0;
  for (int64_t call = 0; call < calls; ++call) {
    const std::string params =
        fmt::format(R"({{"name":"tool_0","arguments":{{"text":"{}"}}}})", passages.next());
    const double taken = TRY(microseconds_for("tools/call", params));
    times.push_back(taken);
    total += taken;
  }
  std::ranges::sort(times);
  fmt::print("{{\"p50\":{},\"p99\":{},\"total\":{},\"listing\":{}}}\n", times.at(times.size() / 2),
             times.at(times.size() * 99 / 100), total, listing);
  std::fflush(stdout);

  // Whoever started us may look at the processes until it closes our stdin.
  TRY(read_all(STDIN_FILENO, 1));
  inward.write.close();
  child.wait();
  return {};
}

}  // namespace
}  // namespace bulkhead

int main(int count, char** words, char** variables) {
  using namespace bulkhead;
  const Strings arguments(words, words + count);
  const int64_t first = parse_integer(arguments.at(2)).value();
  const Result<> outcome =
      arguments.at(1) == "server"
          ? serve(first, parse_integer(arguments.at(3)).value())
          : converse(first, {arguments.begin() + 3, arguments.end()}, Environment(variables));
  if (!outcome) say_line(outcome.error().message);
  return outcome ? 0 : 1;
}
