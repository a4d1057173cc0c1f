#include "tools/undo/content_traces.h"

#include <algorithm>
#include <vector>

#include "host/changes/stored_sets.h"
#include "tools/undo/live_files.h"

namespace bulkhead::undo {
namespace {

changes::Stamp without_ctime(changes::Stamp stamp) {
  stamp.changed = 0;
  return stamp;
}

}  // namespace

std::optional<Content> StoredContent::open() const {
  auto file = changes::open_content(recording, set, kept);
  if (!file) return std::nullopt;
  return Content{*std::move(file), kept.offset, kept.size};
}

bool Trace::matches(const std::string& path, const changes::State& live) const {
  if (!live.is(changes::State::Kind::file)) return false;
  // Bytes come first, since two writes in one tick of the clock can leave the same stamp.
  if (stored) {
    if (stored->kept.size != live.stamp.size) return false;
    const auto content = stored->open();
    const Fd file = open_live(path, live);
    if (content && file) return changes::are_equal(content->bytes(), {file.get(), 0, live.stamp.size});
  }
  return stamps.contains(live.stamp);
}

bool Trace::matches(const Trace& other) const {
  if (std::ranges::any_of(other.stamps, [&](const auto& stamp) { return stamps.contains(stamp); }))
    return true;
  const auto one = open();
  const auto two = other.open();
  return one && two && changes::are_equal(one->bytes(), two->bytes());
}

std::optional<Content> Trace::open() const {
  if (stored) return stored->open();
  const auto live = live_state(last_path);
  Fd file = live && stamps.contains(live->stamp) ? open_live(last_path, *live) : Fd();
  if (!file) return std::nullopt;
  return Content{std::move(file), 0, live->stamp.size};
}

Traces::Traces(const History& history, const Spans& spans) {
  std::map<const StoredSet*, std::vector<const Piece*>> pieces;
  for (const auto& [path, span] : spans.by_path) {
    for (const Piece& piece : span.pieces) pieces[piece.set].push_back(&piece);
  }
  for (const StoredSet& set : history.sets()) {
    const std::vector<const Piece*>& own = pieces[&set];
    for (const Piece* piece : own) {
      const changes::PathRecord& record = piece->record;
      if (record.before.is(changes::State::Kind::file)) {
        before_[piece].ignores_ctime = true;
        start(before_[piece], *piece, record.before.stamp);
      }
      if (record.same_as) start(after_[piece], *piece, *record.same_as);
    }
    if (!waiting_.empty()) follow(set, set.read().value_or(changes::SetLog()));
    for (const Piece* piece : own) {
      const auto& after = piece->record.after;
      if (after && after->is(changes::State::Kind::file)) start(after_[piece], *piece, after->stamp);
    }
  }
}

void Traces::start(Trace& trace, const Piece& piece, const changes::Stamp& stamp) {
  trace.recording = piece.set->recording;
  trace.last_path = piece.record.path;
  if (stamp.size == 0) trace.stored.emplace();

  if (trace.stamps.insert(stamp).second) waiting_.emplace(without_ctime(stamp), &trace);
}

void Traces::follow(const StoredSet& set, const changes::SetLog& log) {
  // A forged record must not draw content from where its sandbox could not read.
  const auto each_waiting = [&](const changes::Stamp& stamp, const std::string& path, const auto& visit) {
    const changes::Stamp key = without_ctime(stamp);
    for (auto item = waiting_.lower_bound({key, nullptr}); item != waiting_.end() && item->first == key;
         ++item) {
      Trace* trace = item->second;
      const bool is_same =
          trace->stamps.contains(stamp) || (trace->ignores_ctime && !trace->is_lost && !trace->stored);
      if (is_same && trace->recording->could_change(path)) visit(*trace);
    }
  };
  decltype(waiting_) restamped;
  for (const changes::PathRecord& record : log.paths) {
    each_waiting(record.before.stamp, record.path, [&](Trace& trace) {
      if (log.lost.contains(record.before.stamp) && !record.keeps_content()) trace.is_lost = true;
      const auto kept = log.contents.find(record.before.stamp);
      if (trace.stored || kept == log.contents.end()) return;
      // A large file's copy is removed again if the file did not change.
      const StoredContent content{set.recording->folder, set.number, kept->second};
      if (content.open()) trace.stored = content;
    });
    if (!record.same_as || !record.after) continue;
    each_waiting(*record.same_as, record.path, [&](Trace& trace) {
      trace.last_path = record.path;
      if (trace.stamps.insert(record.after->stamp).second)
        restamped.emplace(without_ctime(record.after->stamp), &trace);
    });
  }
  waiting_.merge(restamped);
}

}  // namespace bulkhead::undo
