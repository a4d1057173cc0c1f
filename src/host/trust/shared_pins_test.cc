#include "host/trust/shared_pins.h"

#include <gtest/gtest.h>

namespace bulkhead::trust {
namespace {

Pins pins_with(const char* program, const char* wording = "Adds.") {
  return {.launches = {{.entry = JsonObject{{"command", JsonArray{program}}}}},
          .definitions = {{"tool", {{"add", {{.definition = wording}}}}}}};
}

SharedPins reread_at(const SharedPins& shared, int64_t now) { return {shared.to_document(), now}; }

TEST(SharedPins, AReplacedProgramStaysApprovedOnlyDuringTheRollout) {
  SharedPins shared({}, 1);
  shared.replace(pins_with("old"));
  shared.replace(pins_with("new"));
  EXPECT_EQ(reread_at(shared, 2).pins().launches,
            (std::vector{pins_with("new").launches[0], pins_with("old").launches[0]}));
  EXPECT_EQ(reread_at(shared, 1 + kRolloutTime.count()).pins(), pins_with("new"));
}

TEST(SharedPins, OtherGrantsForTheSameProgramReplaceTheOldAtOnce) {
  Pins wide = pins_with("same");
  wide.launches[0].entry.as_object()["hosts"] = JsonArray{"example.com"};
  SharedPins shared({}, 1);
  shared.take_lock(wide);
  shared.take_lock(pins_with("same"));
  EXPECT_EQ(shared.pins(), pins_with("same"));
}

TEST(SharedPins, AnEarlierLockIsNewsAgainOnlyAfterTheRollout) {
  SharedPins shared({}, 1);
  EXPECT_TRUE(shared.take_lock(pins_with("same", "First.")));
  EXPECT_TRUE(shared.take_lock(pins_with("same", "Second.")));
  EXPECT_FALSE(reread_at(shared, 2).take_lock(pins_with("same", "First.")));

  SharedPins later = reread_at(shared, 1 + kRolloutTime.count());
  EXPECT_FALSE(later.take_lock(pins_with("same", "Second.")));
  EXPECT_TRUE(later.take_lock(pins_with("same", "First.")));
  EXPECT_EQ(later.pins(), pins_with("same", "First."));
}

TEST(SharedPins, ALockChangesOnlyWhatChangedInIt) {
  Pins lock = pins_with("same", "First.");
  lock.definitions["prompt"]["greet"] = {{.definition = "Greets."}};
  SharedPins shared({}, 1);
  shared.take_lock(lock);
  Pins approved = shared.pins();
  approved.definitions["tool"]["add"] = {{.definition = "Approved since."}};
  shared.replace(approved);

  lock.definitions.erase("prompt");
  EXPECT_TRUE(shared.take_lock(lock));
  EXPECT_EQ(shared.pins(), pins_with("same", "Approved since."));
}

}  // namespace
}  // namespace bulkhead::trust
