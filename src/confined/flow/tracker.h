#pragma once

#include <bitset>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "confined/flow/held.h"
#include "confined/flow/names.h"
#include "confined/flow/outgoing.h"
#include "confined/flow/text_prints.h"
#include "confined/inspect/credential_finder.h"
#include "confined/inspect/layers.h"
#include "model/events/event.h"
#include "model/flow/participant.h"

namespace bulkhead::flow {

// The tool that a message calls or answers for, if any.
using Tool = std::optional<std::string_view>;

struct Crossing {
  Rule rule;  // RuleId::flow_content or RuleId::flow_sequence.
  Strings sources;
  std::string reason;
};

struct Ruling {
  std::optional<Event> refusal;
  std::vector<Crossing> questions;  // To be asked together.
};

// One gate's view of its session: records what its server returns, and judges what is sent to it.
class Tracker {
 public:
  static Result<std::unique_ptr<Tracker>> create(const Participant& participant);
  Tracker(const Participant& participant, State state);

  // Call once for each message that brings the server's data to the model, then take_in() with each part.
  void note_answer(Tool tool);
  void take_in(Tool tool, std::string_view text);
  void note_flagged();

  // `acts` says that the message makes the server do something, as a call does.
  Ruling judge(Tool tool, json::Value payload, bool acts);
  void allow(const Rule& rule, const Strings& sources);

  std::optional<NameClash> claim_name(std::string_view name) {
    return flow::claim_name(state_, index_, name);
  }
  HeldCredentials& held() { return held_; }
  const policy::Entry& entry() const { return participant_.entry; }

 private:
  using Members = std::bitset<kMostMembers>;
  struct Carried {
    Members text_of;
    Members unknown_of;  // Those that returned more than can be remembered.
    std::string credential;
  };

  ToolLabels labels_for(Tool tool);
  void notice_shared_folders(std::string_view payload);
  std::optional<policy::Mode> mode_from(const Member& source, const Rule& rule) const;
  bool is_allowed(size_t source, const Rule& rule) const;
  std::optional<Event> denial() const;
  Carried examine(json::Value payload, bool outbound);
  std::string foreign_credential(std::string_view piece, bool outbound);
  void find_sources(std::string_view piece, const Members& suspects, Members& found);
  Members sequence_sources(bool stated) const;
  Crossing content_question(const Carried& carried) const;
  Crossing sequence_question(const Members& sources) const;
  Strings names_of(const Members& members) const;
  Strings givers_of(uint8_t gave) const;
  inspect::CredentialFinder& finder();

  const Participant& participant_;
  State state_;
  size_t index_;
  Member& self_;

  std::map<std::string, ToolLabels, std::less<>> tool_labels_;
  ToolLabels server_labels_;
  std::vector<SharedPath> shared_;
  Strings touched_subfolders_;
  uint32_t changes_seen_ = 0;

  HeldCredentials held_;
  TextPrinter printer_;
  inspect::Layers layers_;
  std::optional<inspect::CredentialFinder> finder_;
  Outgoing outgoing_;
};

}  // namespace bulkhead::flow
