#include "model/policy/policy_keys.h"

#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "model/policy/entry_json.h"
#include "model/policy/parse_policy.h"
#include "model/policy/toml.h"
#include "model/policy/widening.h"
#include "support/scratch.h"

namespace bulkhead::policy {

// Structs that stand for a future release's, each with a key whose row does not say what narrows it.
struct Door {
  std::string name;
  bool unlocked = false;
  bool operator==(const Door&) const = default;
};

struct House {
  Strings guests;
  uint64_t port = 0;
  std::vector<Door> doors;
};

constexpr auto kGuestsRow = key("guests", &House::guests, List{}, "Who may come.", fewer_items);
constexpr auto kPortRow = key("port", &House::port, Number{}, "Where it listens.");
constexpr auto kDoorsRow = key("doors", &House::doors, NamedTables<Door>{}, "Its doors.", EachKeyNarrows{});

template <>
inline constexpr auto kKeys<Door> =
    key_table<Door>({.name = &Door::name}, key("unlocked", &Door::unlocked, Boolean{}, "It opens."));
template <>
inline constexpr auto kKeys<House> = key_table<House>({}, kGuestsRow, kPortRow, kDoorsRow);

namespace {

template <const auto&... rows>
concept HouseCompiles = requires { typename std::bool_constant<(key_table<House>({}, rows...), true)>; };

TEST(KeyTable, AMemberWithoutARowDoesNotCompile) {
  EXPECT_TRUE((HouseCompiles<kGuestsRow, kPortRow, kDoorsRow>));
  EXPECT_FALSE((HouseCompiles<kGuestsRow, kDoorsRow>));
  EXPECT_FALSE((HouseCompiles<kGuestsRow, kGuestsRow, kDoorsRow>));  // A copied row is not the missing one.
}

House house_from(std::string_view text) {
  Document document = testing::must(read_toml(text, "house"));
  Table table(document);
  House house;
  read_keys(table, house);
  EXPECT_FALSE(document.error) << text;
  return house;
}

TEST(KeyTable, OneRowReadsPrintsAndDescribesAKey) {
  EXPECT_EQ(to_json(print_keys(house_from("port = 80\ndoors.back.unlocked = true"))),
            R"({"port":80,"doors":{"back":{"unlocked":true}}})");
  EXPECT_EQ(to_json(print_keys(house_from("port = 0"))), "{}");
  EXPECT_EQ(to_json(member(keys_schema<House>()["properties"], "port")),
            R"({"type":"integer","minimum":0,"description":"Where it listens."})");
}

TEST(KeyTable, AChangeWidensUnlessItsRowSaysThatItNarrows) {
  const auto widens = [](std::string_view approved, std::string_view now) {
    return !EachKeyNarrows()(house_from(approved), house_from(now));
  };
  EXPECT_FALSE(widens("guests = ['a', 'b']", "guests = ['a']"));
  EXPECT_TRUE(widens("guests = ['a']", "guests = ['a', 'b']"));
  for (const auto* line : {"port = 80", "doors.back.unlocked = true"}) {
    EXPECT_FALSE(widens(line, line)) << line;
    EXPECT_TRUE(widens("", line)) << line;
    EXPECT_TRUE(widens(line, "")) << line;
  }
}

TEST(PolicyKeys, IdentityKeysAreThoseThatNothingNarrows) {
  Strings names;
  kKeys<Entry>.each([&](const auto& row) {
    if (is_identity_key(row.name)) names.emplace_back(row.name);
  });
  EXPECT_EQ(names, (Strings{"command", "cwd", "url", "transport", "headers", "login", "profile", "env"}));
  EXPECT_FALSE(is_identity_key("unknown"));
}

TEST(PolicyKeys, AnEntryIsPrintedInAFixedOrderWithoutItsDefaults) {
  const Policy policy = testing::must(parse(R"([servers.s]
labels = []
methods = ["x/y"]
flagged_results = "hold"
prompts.p.mode = "allow"
tools.empty = { args.a = {} }
sampling = "ask"
isolation = "container"
limits = { memory = "8GiB", tmp = 1024 }
exec = []
read = []
command = ["x"])"));
  EXPECT_EQ(to_json(entry_to_json(policy.servers.at(0))),
            R"({"command":["x"],"exec":[],"limits":{"tmp":"1KiB"},"isolation":"container",)"
            R"("prompts":{"p":{"mode":"allow"}},"flagged_results":"hold","methods":["x/y"],"labels":[]})");
}

}  // namespace
}  // namespace bulkhead::policy
