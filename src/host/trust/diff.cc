#include "host/trust/diff.h"

#include <algorithm>
#include <cstdint>
#include <span>

#include "lib/base/text.h"

namespace bulkhead::trust {
namespace {

using Lines = std::span<const std::string_view>;

// Past this, a server could make us work for minutes; all is then shown as removed and added.
constexpr size_t kLargestTable = size_t{4} << 20;

std::vector<std::string_view> lines_of(std::string_view text) {
  auto lines = split(text, '\n');
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

void append_lines(std::vector<DiffLine>& diff, char sign, Lines lines) {
  for (const auto line : lines) diff.push_back({sign, visible(line)});
}

// By longest common subsequence.
void append_changes(std::vector<DiffLine>& diff, Lines before, Lines after) {
  size_t i = 0;
  size_t j = 0;
  if (before.size() * after.size() <= kLargestTable) {
    const size_t width = after.size() + 1;
    std::vector<uint32_t> common((before.size() + 1) * width);
    for (size_t row = before.size(); row-- > 0;) {
      for (size_t column = after.size(); column-- > 0;) {
        const size_t at = row * width + column;
        common[at] = before[row] == after[column] ? common[at + width + 1] + 1
                                                  : std::max(common[at + width], common[at + 1]);
      }
    }
    while (i < before.size() && j < after.size()) {
      if (before[i] == after[j]) {
        append_lines(diff, ' ', before.subspan(i++, 1));
        ++j;
      } else if (common[(i + 1) * width + j] >= common[i * width + j + 1]) {
        append_lines(diff, '-', before.subspan(i++, 1));
      } else {
        append_lines(diff, '+', after.subspan(j++, 1));
      }
    }
  }
  append_lines(diff, '-', before.subspan(i));
  append_lines(diff, '+', after.subspan(j));
}

std::vector<DiffLine> with_context(std::vector<DiffLine> all, size_t context) {
  const auto is_unchanged = [](const DiffLine& line) { return line.sign == ' '; };
  std::vector<DiffLine> shown;
  if (std::ranges::all_of(all, is_unchanged)) return shown;
  for (auto run = all.begin(); run != all.end();) {
    const auto end = std::find_if_not(run, all.end(), is_unchanged);
    const size_t length = end - run;
    const size_t head = run == all.begin() ? 0 : context;
    const size_t tail = end == all.end() ? 0 : context;
    if (length > head + tail + 1) {
      shown.insert(shown.end(), run, run + head);
      shown.push_back({'@', fmt::format("{} unchanged lines", length - head - tail)});
      run = end - tail;
    }
    const auto next = std::find_if(end, all.end(), is_unchanged);
    shown.insert(shown.end(), run, next);
    run = next;
  }
  return shown;
}

}  // namespace

std::vector<DiffLine> diff_lines(std::string_view before, std::string_view after, size_t context) {
  const auto old_lines = lines_of(before);
  const auto new_lines = lines_of(after);
  const size_t same = std::ranges::mismatch(old_lines, new_lines).in1 - old_lines.begin();
  std::vector<DiffLine> diff;
  append_lines(diff, ' ', Lines(old_lines).first(same));
  append_changes(diff, Lines(old_lines).subspan(same), Lines(new_lines).subspan(same));
  return with_context(std::move(diff), context);
}

}  // namespace bulkhead::trust
