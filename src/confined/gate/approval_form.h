#pragma once

#include <optional>
#include <string>
#include <vector>

#include "confined/gate/client_connection.h"
#include "confined/gate/exchange_table.h"
#include "lib/json/document.h"
#include "model/messages/inquiry.h"

// The form in which a client puts bulkhead's question to the user.
namespace bulkhead::gate {

enum class Asking {
  elicitation,  // A request of ours.
  round,        // An input_required result, after which the client repeats its request.
  impossible,
};

Asking way_to_ask(const Exchange& exchange, const ClientConnection& client);

// The params of an elicitation/create. The first scope is the default. `lasting` says what a yes for more
// than once allows, if the message does not.
std::string make_form(const std::string& message, const std::vector<Scope>& scopes, bool offers_no,
                      const std::string& lasting = "");

// Once and for the session, and perhaps always.
std::vector<Scope> usual_scopes(bool offers_always);

struct FormAnswer {
  std::optional<Scope> scope;  // Empty unless it is a yes.
  bool is_given = false;       // Closing the form is no answer.
  bool is_considered = false;  // It took long enough to be a person's.
};

// What the result of that request means, given how long it took.
FormAnswer read_form_answer(json::Value result, Clock::duration taken);

}  // namespace bulkhead::gate
