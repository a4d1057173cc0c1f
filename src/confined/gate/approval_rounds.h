#pragma once

#include <map>
#include <optional>
#include <string>

#include "confined/gate/approvals.h"

namespace bulkhead::gate {

// Asking a client of the revision that has no requests from the server: the question is the result, and the
// answer comes with a repetition of the request. Each round is single-use, short-lived and bound to its
// request.
class ApprovalRounds {
 public:
  struct Reply {
    Petition petition;
    json::Value answer;     // Into the repeated request.
    mcp::Message original;  // That request, with the server's own state in place of ours.
  };

  ApprovalRounds();

  // The input_required result that puts `form` to the user.
  std::string open(const mcp::Message& request, Petition petition, std::string_view form);

  bool is_reply(const mcp::Message& request) const;
  Result<Reply> close(const mcp::Message& request);

 private:
  struct Round {
    Petition petition;
    std::string request_fingerprint;
    std::string server_state;
    std::string server_responses;
    Clock::time_point expiry;
  };

  std::string prefix_;
  std::map<std::string, Round> rounds_;
};

}  // namespace bulkhead::gate
