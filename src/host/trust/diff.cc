#include "host/trust/diff.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <utility>

#include "lib/base/text.h"

namespace bulkhead::trust {
namespace {

using Lines = std::span<const std::string_view>;

// For all tables of one diff. Past it a server could make us work for minutes, so the rest is shown as
// removed and added.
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
void append_changes(std::vector<DiffLine>& diff, Lines before, Lines after, size_t& cells_left) {
  size_t i = 0;
  size_t j = 0;
  if (before.size() * after.size() <= cells_left) {
    cells_left -= before.size() * after.size();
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

using LinePair = std::pair<size_t, size_t>;

// The longest series of lines that each text has exactly once, and both in the same order.
std::vector<LinePair> find_anchors(Lines before, Lines after) {
  struct Seen {
    size_t in_before = 0;
    size_t in_after = 0;
    size_t place = 0;
  };
  std::map<std::string_view, Seen> seen;
  for (const auto line : before) ++seen[line].in_before;
  for (size_t j = 0; j < after.size(); ++j) {
    if (const auto found = seen.find(after[j]); found != seen.end())
      found->second = {found->second.in_before, found->second.in_after + 1, j};
  }
  std::vector<LinePair> ends;  // Of the best series of each length.
  std::vector<LinePair> previous(before.size());
  for (size_t i = 0; i < before.size(); ++i) {
    const Seen& line = seen[before[i]];
    if (line.in_before != 1 || line.in_after != 1) continue;
    const auto end = std::ranges::lower_bound(ends, line.place, {}, &LinePair::second);
    if (end != ends.begin()) previous[i] = *(end - 1);
    (end == ends.end() ? ends.emplace_back() : *end) = {i, line.place};
  }
  for (size_t index = ends.size(); index-- > 1;) ends[index - 1] = previous[ends[index].first];
  return ends;
}

// Long texts are first cut at their anchors, so that edits far apart need only small tables.
void append_long_changes(std::vector<DiffLine>& diff, Lines before, Lines after) {
  size_t cells_left = kLargestTable;
  if (before.size() * after.size() <= cells_left) return append_changes(diff, before, after, cells_left);
  const size_t tail =
      std::mismatch(before.rbegin(), before.rend(), after.rbegin(), after.rend()).first - before.rbegin();
  const Lines same_end = before.last(tail);
  before = before.first(before.size() - tail);
  after = after.first(after.size() - tail);
  LinePair done;
  for (const auto& [i, j] : find_anchors(before, after)) {
    append_changes(diff, before.first(i).subspan(done.first), after.first(j).subspan(done.second),
                   cells_left);
    append_lines(diff, ' ', before.subspan(i, 1));
    done = {i + 1, j + 1};
  }
  append_changes(diff, before.subspan(done.first), after.subspan(done.second), cells_left);
  append_lines(diff, ' ', same_end);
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
  append_long_changes(diff, Lines(old_lines).subspan(same), Lines(new_lines).subspan(same));
  return with_context(std::move(diff), context);
}

}  // namespace bulkhead::trust
