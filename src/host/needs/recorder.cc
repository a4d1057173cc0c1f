#include "host/needs/recorder.h"

#include <algorithm>

#include "host/needs/needed_grant.h"

namespace bulkhead::learn {
namespace {

constexpr auto kSaveDelay = std::chrono::milliseconds(100);

// The user cannot review a path with invisible characters, and a policy would expand a "${" in one.
bool is_showable(const Need& need) {
  return visible(need.target) == need.target && !need.target.contains("${");
}

}  // namespace

void Recorder::attend(EventLoop& loop) {
  watch_ = Watch(loop, observer_.fd(), Watch::kRead, [this, &loop](uint32_t) { take(loop); });
}

void Recorder::take(EventLoop& loop) {
  for (const sandbox::Attempt& attempt : observer_.take()) {
    const auto need = seen_.size() < kMostNeeds ? need_of(attempt, plan_, caller_) : std::nullopt;
    if (need && is_showable(*need) && seen_.insert(*need).second) unsaved_.insert(*need);
  }
  if (!unsaved_.empty() && !saving_.pending()) saving_ = Timer(loop, kSaveDelay, [this] { save(); });
}

void Recorder::save() {
  if (unsaved_.empty()) return;
  const auto saved = change_notes(file_, [&](Notes& notes) {
    for (const Need& need : unsaved_) {
      if (notes.needs.size() < kMostNeeds) notes.needs.insert(need);
    }
  });
  if (!saved) say("what was observed is lost: {}", saved.error().message);
  unsaved_.clear();
}

}  // namespace bulkhead::learn
