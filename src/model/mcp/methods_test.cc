#include "model/mcp/methods.h"

#include "model/mcp/message.h"
#include "support/scratch.h"

namespace bulkhead::mcp {
namespace {

using testing::must;
using ::testing::UnorderedElementsAre;

std::vector<Method> known_methods() {
  std::vector<Method> methods;
  for (int index = 1; index <= static_cast<int>(Method::tasks_update_notice); ++index)
    methods.push_back(static_cast<Method>(index));
  return methods;
}

Strings names_with(Trait trait) {
  Strings names;
  for (const Method method : known_methods()) {
    if (info_of(method).has(trait)) names.emplace_back(name_of(method));
  }
  return names;
}

TEST(Methods, EachNameLeadsBackToItsMethodAndIsARequestOrANotification) {
  for (const Method method : known_methods()) {
    const MethodInfo info = look_up_method(name_of(method));
    EXPECT_EQ(info.id, method);
    const bool request = info.has(Trait::client_request) || info.has(Trait::server_request);
    const bool notification = info.has(Trait::client_notification) || info.has(Trait::server_notification);
    EXPECT_NE(request, notification) << name_of(method);
    EXPECT_EQ(notification, name_of(method).starts_with("notifications/")) << name_of(method);
  }
}

TEST(Methods, TheTraitsThatLetAMessageSkipACheckHoldForTheseAlone) {
  EXPECT_THAT(names_with(Trait::server_request),
              UnorderedElementsAre("ping", "roots/list", "sampling/createMessage", "elicitation/create",
                                   "tasks/get", "tasks/result", "tasks/list", "tasks/cancel"));
  EXPECT_THAT(names_with(Trait::housekeeping),
              UnorderedElementsAre("initialize", "server/discover", "ping", "tools/list", "prompts/list",
                                   "resources/list", "resources/templates/list", "roots/list",
                                   "logging/setLevel", "subscriptions/listen", "resources/subscribe",
                                   "resources/unsubscribe", "notifications/initialized"));
  EXPECT_THAT(names_with(Trait::open_to_all),
              UnorderedElementsAre("initialize", "ping", "server/discover", "logging/setLevel",
                                   "subscriptions/listen", "tools/list", "prompts/list", "resources/list",
                                   "resources/templates/list", "tasks/get", "tasks/result", "tasks/list",
                                   "tasks/update", "tasks/cancel", "notifications/initialized",
                                   "notifications/cancelled", "notifications/progress",
                                   "notifications/roots/list_changed", "notifications/tasks/status"));
}

TEST(Methods, AnUnknownNameHasOnlyTheTraitsOfItsPattern) {
  for (const char* name : {"", "Tools/call", "tools/call ", "tools/cal"}) {
    EXPECT_EQ(look_up_method(name).id, Method::unknown) << name;
    EXPECT_EQ(look_up_method(name).traits, 0U) << name;
  }
  EXPECT_TRUE(look_up_method("tasks/pause").has(Trait::about_tasks));
  EXPECT_FALSE(look_up_method("tasks/pause").has(Trait::open_to_all));
  EXPECT_TRUE(look_up_method("skills/list").has(Trait::describes_peer));
  EXPECT_FALSE(look_up_method("tasks/list").has(Trait::describes_peer));
  EXPECT_TRUE(look_up_method("notifications/skills/list_changed").has(Trait::session_wide));
}

TEST(Methods, AMessageKnowsItsMethodHoweverItIsEscaped) {
  const Message call = must(Message::parse(R"({"jsonrpc":"2.0","id":1,"method":"tools\/c\u0061ll"})"));
  EXPECT_TRUE(call.is(Method::tools_call));
  EXPECT_TRUE(call.has(Trait::acts));
  EXPECT_TRUE(must(Message::parse(make_result("1", "{}"))).is(Method::unknown));
}

}  // namespace
}  // namespace bulkhead::mcp
