#pragma once

namespace bulkhead {

// For std::visit: one lambda for each alternative, so that a new alternative does not compile until it is
// handled.
template <typename... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};

template <typename... Handlers>
Overloaded(Handlers...) -> Overloaded<Handlers...>;

}  // namespace bulkhead
