#include "model/broker/call_board.h"

namespace bulkhead::broker {

// A reader that comes in between may see a mixture. It reads again, since the revision changes last.
void CallBoard::post_calls(const std::vector<changes::Cause>& calls) {
  for (size_t at = 0; at < kMostCalls; ++at) {
    Slot& slot = slots_.at(at);
    const std::string_view tool = at < calls.size() ? std::string_view(calls[at].tool) : "";
    for (size_t letter = 0; letter < kLongestTool && letter <= tool.size(); ++letter)
      slot.tool.at(letter).store(letter < tool.size() ? tool[letter] : '\0', std::memory_order_relaxed);
    slot.call.store(at < calls.size() ? calls[at].call : 0, std::memory_order_release);
  }
  ++revision_;
}

std::vector<changes::Cause> CallBoard::calls() const {
  std::vector<changes::Cause> calls;
  for (const Slot& slot : slots_) {
    changes::Cause cause{slot.call.load(), ""};
    if (cause.call == 0) continue;
    for (const std::atomic<char>& stored : slot.tool) {
      const char letter = stored.load();
      if (letter == '\0') break;
      cause.tool += letter;
    }
    calls.push_back(std::move(cause));
  }
  return calls;
}

}  // namespace bulkhead::broker
