#include "tools/learn/recorder.h"

#include <algorithm>

#include "tools/learn/wants.h"

namespace bulkhead::learn {
namespace {

constexpr auto kSaveDelay = std::chrono::milliseconds(100);

// What cannot be shown as it is can be neither judged by the user nor written in a policy.
bool is_showable(const Want& want) {
  return visible(want.subject) == want.subject && !want.subject.contains("${");
}

}  // namespace

void Recorder::attend(EventLoop& loop) {
  watch_ = Watch(loop, observer_.fd(), Watch::kRead, [this, &loop](uint32_t) { take(loop); });
}

void Recorder::take(EventLoop& loop) {
  for (const sandbox::Attempt& attempt : observer_.take()) {
    const auto want = seen_.size() < kMostWants ? want_of(attempt, plan_, caller_) : std::nullopt;
    if (want && is_showable(*want) && seen_.insert(*want).second) unsaved_.insert(*want);
  }
  if (!unsaved_.empty() && !saving_.pending()) saving_ = Timer(loop, kSaveDelay, [this] { save(); });
}

void Recorder::save() {
  if (unsaved_.empty()) return;
  const auto saved = change_notes(file_, [&](Notes& notes) {
    for (const Want& want : unsaved_) {
      if (notes.wants.size() < kMostWants) notes.wants.insert(want);
    }
  });
  if (!saved) say("what was observed is lost: {}", saved.error().message);
  unsaved_.clear();
}

}  // namespace bulkhead::learn
