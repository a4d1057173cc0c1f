#pragma once

#include <algorithm>
#include <boost/pfr/tuple_size.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "model/policy/table.h"

// What the rows of model/policy/policy_keys.h are made of. A row ties a key's name to a member of a struct,
// to a format (key_formats.h) and to the changes that narrow it (narrowing_rules.h). The rows are constants,
// so nothing is built at start-up.
namespace bulkhead::policy {

// A place says where a key's value is kept. find() is null where the owner has no room for it, as a local
// server has none for `url`. each_member() gives the members that the place accounts for.
template <typename Owner, typename T>
struct Member {
  using Value = T;
  T Owner::* member;

  auto* find(auto& owner) const { return &(owner.*member); }
  constexpr void each_member(const auto& visit) const { visit(member); }
};

// In a struct that the owner holds, but whose keys are written in the owner's own table.
template <typename Owner, typename Part, typename T>
struct Within {
  using Value = T;
  Part Owner::* part;
  T Part::* member;

  auto* find(auto& owner) const { return &((owner.*part).*member); }
  constexpr void each_member(const auto& visit) const {
    visit(part);
    visit(member);
  }
};

// In one or two kinds of the owner's `backend`.
template <typename T, typename First, typename Second = First>
struct InBackend {
  using Value = T;
  T First::* first;
  T Second::* second = first;

  auto* find(auto& owner) const {
    if (auto* backend = std::get_if<First>(&owner.backend)) return &(backend->*first);
    auto* backend = std::get_if<Second>(&owner.backend);
    return backend != nullptr ? &(backend->*second) : nullptr;
  }
  constexpr void each_member(const auto& visit) const {
    visit(first);
    visit(second);
  }
};

// For a key that is checked and not kept.
template <typename T>
struct Nowhere {
  using Value = T;
  T* find(const auto& /*owner*/) const { return nullptr; }
  constexpr void each_member(const auto& /*visit*/) const {}
};

// The narrowing rule of a row that declares none: every change widens.
struct Unchanged {
  bool operator()(const auto& approved, const auto& now) const { return approved == now; }
};

struct KeyOptions {
  bool required = false;        // In the schema. The table's `after` check words the refusal.
  bool read_last = false;       // After unknown keys are refused, so that a misspelling is reported as one.
  bool printed_last = false;    // After the keys that do not have this option.
  bool always_printed = false;  // Even at its default.
  std::string_view schema;      // A JSON object of further schema keywords.
};

template <typename Place, typename Format, typename Narrowing>
struct Key {
  using Value = typename Place::Value;

  std::string_view name;
  Place place;
  Format format;
  std::string_view description;
  Narrowing narrowing;
  KeyOptions options;

  constexpr Key with(KeyOptions chosen) const {
    return {name, place, format, description, narrowing, chosen};
  }

  const Value& value_in(const auto& owner) const {
    if (const Value* value = place.find(owner)) return *value;
    static const Value none{};
    return none;
  }
};

template <typename Place, typename Format, typename Narrowing = Unchanged>
constexpr auto key(std::string_view name, Place place, Format format, std::string_view description,
                   Narrowing narrowing = {}) {
  if constexpr (std::is_member_pointer_v<Place>) {
    return key(name, Member{place}, format, description, narrowing);
  } else {
    return Key<Place, Format, Narrowing>{name, place, format, description, narrowing, {}};
  }
}

// The row of a member that is not read, printed or compared through this table. Say why beside it.
template <typename Owner, typename T>
struct NotAKey {
  Member<Owner, T> place;
  constexpr explicit NotAKey(T Owner::* member) : place{member} {}
};

// What holds for a table as a whole.
template <typename Owner>
struct TableRules {
  std::string_view description;
  std::string Owner::* name = nullptr;       // Takes the NAME of a table that is written as `tools.NAME`.
  void (*before)(Table&, Owner&) = nullptr;  // Runs before any key is read.
  void (*after)(Table&, Owner&) = nullptr;   // Checks the keys against each other.
  std::string_view schema;                   // A JSON object of further schema keywords.
};

template <typename Owner, typename EachKey>
struct KeyTable {
  TableRules<Owner> rules;
  EachKey each;  // each(visit) calls visit(key) for every key, in order.
};

// Whether every member of Struct is among those that `each_member` gives.
template <typename Struct>
consteval bool accounts_for(const auto& each_member) {
  // The struct is never constructed: only the addresses of its members are compared.
  const union Storage {
    constexpr Storage() : unused() {}
    constexpr ~Storage() {}
    char unused;
    Struct value;
  } storage;
  std::vector<const void*> members;
  each_member([&]<typename T, typename Class>(T Class::* member) {
    if constexpr (std::is_same_v<Class, Struct>) {
      if (member == nullptr) return;
      const void* address = &(storage.value.*member);
      if (std::ranges::find(members, address) == members.end()) members.push_back(address);
    }
  });
  return members.size() == boost::pfr::tuple_size_v<Struct>;
}

// Never defined. A compiler error that names it means what it says: add the row to policy_keys.h.
void a_member_of_the_struct_has_no_row();

// The table of Owner. It does not compile unless each member of Owner, and of the Parts whose keys are
// written in Owner's table, has a row.
template <typename Owner, typename... Parts>
consteval auto key_table(TableRules<Owner> rules, auto... rows) {
  const auto each_member = [&](const auto& visit) {
    visit(rules.name);
    (rows.place.each_member(visit), ...);
  };
  if (!(accounts_for<Owner>(each_member) && ... && accounts_for<Parts>(each_member))) {
    a_member_of_the_struct_has_no_row();
  }
  const auto each = [rows...](const auto& visit) {
    const auto visit_key = [&](const auto& row) {
      if constexpr (requires { row.format; }) visit(row);
    };
    (visit_key(rows), ...);
  };
  return KeyTable<Owner, decltype(each)>{rules, each};
}

// Specialised for each struct of the policy.
template <typename Owner>
inline constexpr auto kKeys = nullptr;

}  // namespace bulkhead::policy
