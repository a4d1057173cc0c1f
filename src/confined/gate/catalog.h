#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "confined/gate/checklist.h"
#include "confined/gate/own_requests.h"
#include "confined/gate/reporter.h"

namespace bulkhead::gate {

// The server's tools, prompts or instructions as last seen, each either pinned or withheld.
class Catalog {
 public:
  struct Surroundings {
    const std::string& server;
    const std::string& client;  // Its identity, once it is known.
    const Checklist& checks;
    MonitorLink& monitor;
    Reporter& reporter;
  };

  Catalog(DefinitionKind kind, Surroundings surroundings) : kind_(kind), around_(surroundings) {}

  DefinitionKind kind() const { return kind_; }
  std::string plural() const { return fmt::format("{}s", spelling(kind_)); }

  // Whether it holds a whole listing, and the server has announced no change since.
  bool current() const { return current_; }
  void invalidate();

  // Lists the server's definitions, or joins the listing under way.
  void refresh(OwnRequests& server, const std::string& meta, std::function<void(const Result<>&)> then);

  // Compares definitions with the lock, and says which of them may be shown.
  std::vector<bool> review(std::span<const json::Value> values, bool complete);

  // After the lock has changed. Returns whether other definitions may be shown now.
  bool reconsider();

  bool knows(std::string_view name) const { return items_.contains(name); }

  // The pinned definition, or why it may not be used.
  std::expected<json::Value, Event> find(std::string_view name) const;

 private:
  struct Item {
    json::Document definition;
    std::optional<Event> withheld;
    bool reviewed = false;
    bool ambiguous = false;  // Listed twice, differently.
  };
  using Items = std::map<std::string, Item, std::less<>>;

  std::optional<std::string> name_of(json::Value value) const;
  void judge(Items& items, bool complete);
  Event withheld_for(const std::string& name, std::string reason) const;

  DefinitionKind kind_;
  Surroundings around_;
  Items items_;
  bool current_ = false;
  uint64_t changes_announced_ = 0;
  std::vector<std::function<void(const Result<>&)>> waiters_;
};

}  // namespace bulkhead::gate
