#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "confined/multiplexer/combined_names.h"
#include "lib/json/splices.h"
#include "model/mcp/message.h"

namespace bulkhead::multiplexer {

// The one tool that is the endpoint's own. It has no separator, so it is no entry's.
inline constexpr std::string_view kStatusTool = "bulkhead_status";

// Every place in a message that holds a name, a URI or an id, in both directions.
class Renaming {
 public:
  Renaming(const CombinedNames& names, ShortenedNames shortened)
      : names_(names), shortened_(std::move(shortened)) {}

  // The tool, prompt or resource that a client's request is about. Its `server` is empty if the request is
  // about none. The error is for the client.
  Result<Owned> subject_of(const mcp::Message& request) const;

  // A client's message as `server` must get it.
  void to_server(const std::string& server, const mcp::Message& message, json::Splices& splices) const;

  // A server's message, and one item of its lists, as the client must get them.
  void to_client(const std::string& server, const mcp::Message& message, json::Splices& splices) const;
  std::string item_to_client(const std::string& server, mcp::MethodInfo listing, json::Value item) const;

  const CombinedNames& names() const { return names_; }

 private:
  void wrap_uri(const std::string& server, json::Value uri, json::Splices& splices) const;
  void wrap_id(const std::string& server, json::Value id, json::Splices& splices) const;
  void wrap_app(const std::string& server, json::Value meta, json::Splices& splices) const;
  void wrap_content(const std::string& server, json::Value block, json::Splices& splices) const;

  const CombinedNames& names_;
  ShortenedNames shortened_;
};

}  // namespace bulkhead::multiplexer
