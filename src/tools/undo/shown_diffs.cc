#include "tools/undo/shown_diffs.h"

#include <algorithm>
#include <map>

#include "lib/base/paths.h"
#include "lib/sandbox/spawn_confined.h"
#include "tools/undo/live_files.h"

namespace bulkhead::undo {
namespace {

constexpr uint64_t kLargestDiffedFile = uint64_t{4} << 20;
constexpr uint64_t kMostDiffedBytes = uint64_t{64} << 20;
constexpr size_t kMostLinesOfAFile = 5000;
constexpr size_t kMostDiffLines = 100'000;
constexpr size_t kLongestDiffLine = 2000;

struct Compared {
  bool is_binary = false;
  bool is_same = false;
  uint64_t left_out = 0;  // Lines.
  std::vector<trust::DiffLine> lines;
};

void add_note(std::string& note, std::string_view more) {
  if (!note.empty()) note += "; ";
  note += more;
}

std::string name_kind(const changes::State& state) {
  using enum changes::State::Kind;
  if (state.is(symlink)) return "symlink to " + visible(state.target, 300);
  if (state.is(fifo)) return "named pipe";
  return state.is(file) ? "file" : state.is(folder) ? "folder" : "socket or device";
}

std::string note_form(const changes::State& from, const changes::State& to) {
  using enum changes::State::Kind;
  if (from.is(absent) || to.is(absent)) {
    const changes::State& only = from.is(absent) ? to : from;
    if (only.is(file)) return (only.mode & 0111) != 0 ? "executable" : "";
    return only.is(folder) || only.is(absent) ? "" : name_kind(only);
  }
  if (from.kind != to.kind || from.target != to.target)
    return fmt::format("{} becomes {}", name_kind(from), name_kind(to));
  return from.mode == to.mode ? "" : fmt::format("mode {:o} to {:o}", from.mode, to.mode);
}

Compared compare_texts(std::string_view from, std::string_view to, size_t most_lines) {
  Compared compared{.is_binary = from.contains('\0') || to.contains('\0'), .is_same = from == to};
  if (compared.is_binary || compared.is_same) return compared;
  compared.lines = trust::diff_lines(from, to);
  compared.left_out = compared.lines.size() - std::min(most_lines, compared.lines.size());
  compared.lines.resize(compared.lines.size() - compared.left_out);
  const std::string tab = visible("\t");
  for (trust::DiffLine& line : compared.lines)
    line.text = visible(replace_all(line.text, tab, "    "), kLongestDiffLine);
  return compared;
}

// Of the files that a change moved: where each version was.
std::map<changes::Stamp, std::string> vacated_paths(const Spans& spans) {
  std::map<changes::Stamp, std::string> paths;
  for (const auto& [path, span] : spans.by_path) {
    if (span.before().is(changes::State::Kind::file) && !span.keeps_content())
      paths.emplace(span.before().stamp, path);
  }
  return paths;
}

Side side_after(const std::string& path, const Span& span, const Traces& traces, std::string& note) {
  if (span.after() && !span.after()->is(changes::State::Kind::file)) return {*span.after()};
  if (auto content = span.after() ? traces.after(span.pieces.back()).open() : std::nullopt)
    return {*span.after(), std::move(content)};
  const changes::State live = live_state(path).value_or(changes::State());
  if (span.after() && !live.is(changes::State::Kind::file)) return {*span.after()};
  add_note(note, span.after() ? "shown with later edits" : "shown as it is now");
  return live_side(path, live);
}

}  // namespace

Side live_side(const std::string& path, const changes::State& state) {
  Fd file = open_live(path, state);
  if (!file) return {state};
  return {state, Content{std::move(file), 0, state.stamp.size}};
}

void DiffBatch::add(const Side& from, const Side& to, std::string& note, std::vector<trust::DiffLine>& diff) {
  if (const std::string form = note_form(from.state, to.state); !form.empty()) add_note(note, form);
  const auto is_file = [](const Side& side) { return side.state.is(changes::State::Kind::file); };
  if (!is_file(from) && !is_file(to)) return;
  if ((is_file(from) && !from.content) || (is_file(to) && !to.content))
    return add_note(note, "content not available");

  const auto size_of = [](const Side& side) { return side.content ? side.content->size : 0; };
  if (std::max(size_of(from), size_of(to)) > kLargestDiffedFile || bytes_ > kMostDiffedBytes)
    return add_note(note, fmt::format("too much to show: {} to {} bytes", size_of(from), size_of(to)));
  bytes_ += size_of(from) + size_of(to);
  Texts texts{std::string(size_of(from), '\0'), std::string(size_of(to), '\0'), &note, &diff};
  const auto read = [](const Side& side, std::string& text) {
    return text.empty() || changes::read_at(side.content->fd.get(), side.content->offset, text);
  };
  if (!read(from, texts.from) || !read(to, texts.to)) return add_note(note, "content not available");
  texts_.push_back(std::move(texts));
}

Result<> DiffBatch::finish() {
  if (texts_.empty()) return {};
  const auto compare_all = [&]() -> Result<std::vector<Compared>> {
    std::vector<Compared> all;
    size_t room = kMostDiffLines;
    for (const Texts& texts : texts_)
      room -= all.emplace_back(compare_texts(texts.from, texts.to, std::min(room, kMostLinesOfAFile)))
                  .lines.size();
    return all;
  };
  const auto all = TRY(sandbox::run_confined<std::vector<Compared>>(
      sandbox::Role::parser, compare_all, {.limits = {.answer = kMostDiffLines * (kLongestDiffLine + 100)}}));
  if (all.size() != texts_.size()) return ipc::malformed_message();
  for (size_t index = 0; index < all.size(); ++index) {
    const Compared& compared = all[index];
    const Texts& texts = texts_[index];
    for (const trust::DiffLine& line : compared.lines) {
      if (!std::string_view("+- @").contains(line.sign)) return ipc::malformed_message();
      texts.diff->push_back({line.sign, visible(line.text)});
    }
    if (compared.is_same) continue;
    if (compared.is_binary) {
      add_note(*texts.note, fmt::format("binary: {} to {} bytes", texts.from.size(), texts.to.size()));
    } else if (compared.left_out > 0) {
      add_note(*texts.note, fmt::format("{} more lines not shown", compared.left_out));
    } else if (compared.lines.empty()) {
      add_note(*texts.note, "only the final newline differs");
    }
  }
  return {};
}

Result<Change> describe_change(const Folders& folders, const Selection& selection) {
  const History history(folders, selection);
  const SetsOfChange& sets = *TRY(history.named());
  const Spans spans = history.spans_of(sets.sets);
  const Traces traces(history, spans);
  Change change = history.summarize(sets, spans, SIZE_MAX);

  const auto vacated = vacated_paths(spans);
  std::map<std::string, std::string> moved_to;
  std::map<std::string, std::string> moved_from;
  for (const auto& [path, span] : spans.by_path) {
    const auto& same_as = span.pieces.back().record.same_as;
    const auto source = same_as ? vacated.find(*same_as) : vacated.end();
    if (source == vacated.end() || source->second == path) continue;
    moved_to[source->second] = path;
    moved_from[path] = source->second;
  }

  DiffBatch batch;
  for (ChangedPath& changed : change.paths) {
    const auto found = spans.by_path.find(changed.path);
    if (found == spans.by_path.end()) continue;
    const Span& span = found->second;
    const auto shown = [&](const std::string& path) {
      return visible(abbreviate_home(path, folders.home), 300);
    };
    if (moved_to.contains(changed.path)) add_note(changed.note, "moved to " + shown(moved_to[changed.path]));
    if (moved_from.contains(changed.path))
      add_note(changed.note, "moved from " + shown(moved_from[changed.path]));
    if (!changed.note.empty() && changed.effect != Effect::modified) continue;
    if (changed.effect == Effect::mode && span.after()) {
      changed.note = note_form(span.before(), *span.after());
      continue;
    }
    const bool was_file = span.before().is(changes::State::Kind::file);
    const Side from{span.before(), was_file ? traces.before(span.pieces.front()).open() : std::nullopt};
    batch.add(from, side_after(changed.path, span, traces, changed.note), changed.note, changed.diff);
  }
  TRY(batch.finish());
  return change;
}

}  // namespace bulkhead::undo
