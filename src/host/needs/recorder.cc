#include "host/needs/recorder.h"

#include <algorithm>

#include "host/needs/needed_grant.h"

namespace bulkhead::learn {
namespace {

constexpr auto kSaveDelay = std::chrono::milliseconds(100);

}  // namespace

void Recorder::note(const sandbox::Attempt& attempt, const sandbox::Plan& plan) {
  if (attempt.only_resolves) return;  // It would propose the whole folder in place of the file.
  if (const auto need = seen_.size() < kMostNeeds ? need_of(attempt, plan, caller_) : std::nullopt)
    add(*need);
}

void Recorder::add(const Need& need) {
  if (seen_.size() >= kMostNeeds || !is_showable(need) || !seen_.insert(need).second) return;
  unsaved_.insert(need);
  if (!saving_.pending()) saving_ = Timer(loop_, kSaveDelay, [this] { save(); });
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
