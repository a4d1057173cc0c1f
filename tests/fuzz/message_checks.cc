// Any message can go through the permission checks of either direction, and no rewrite makes it unsound.
#include <cstdlib>

#include "confined/gate/checklist.h"
#include "confined/gate/permission_checks.h"
#include "model/mcp/revisions.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bulkhead;
  const auto message = mcp::Message::parse(std::string(reinterpret_cast<const char*>(data), size));
  if (!message) return 0;

  const policy::Entry entry{.name = "a",
                            .tools = {{.pattern = "d*", .mode = policy::Mode::deny}},
                            .resources = {{"file:///d/*", policy::Mode::deny}}};
  const Strings granted = {"/a/b"};
  gate::Checklists checks;
  checks.from_client.add(gate::make_method_check(entry, gate::Sender::client));
  checks.from_client.add(gate::make_mode_check(entry));
  checks.from_client.add(gate::make_roots_check(granted));
  checks.from_server.add(gate::make_method_check(entry, gate::Sender::server));
  checks.from_server.add(gate::make_denied_listing_check(entry));
  checks.from_server.add(gate::make_client_feature_check(entry));

  const std::string subject = mcp::subject_of(*message).text();
  const std::string method = message->is_answer() ? message->id().text() : message->method();
  for (const gate::Checklist* list : {&checks.from_client, &checks.from_server}) {
    const gate::Outcome outcome = list->run(*message, {method, subject, {}, true});
    if (outcome.refusal && outcome.refusal->rule == "framing") std::abort();
  }
  std::ignore =
      mcp::fingerprint_of(*message) + mcp::meta_like(*message) + mcp::client_facts(*message).identity();
  return 0;
}
