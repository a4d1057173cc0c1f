#include "confined/multiplexer/renaming.h"

#include "model/mcp/eras.h"
#include "model/mcp/revisions.h"

namespace bulkhead::multiplexer {
namespace {

json::Value body_of(const mcp::Message& message) {
  return message.is_answer() ? message.result() : message.params();
}

bool has_named_subject(const mcp::Message& request) {
  return request.is(mcp::Method::tools_call) || request.is(mcp::Method::prompts_get) ||
         (request.is(mcp::Method::completion_complete) &&
          request.params()["ref"]["type"].equals("ref/prompt"));
}

bool has_uri_subject(const mcp::Message& request) {
  return request.has(mcp::Trait::needs_resources) ||
         (request.is(mcp::Method::completion_complete) && !has_named_subject(request));
}

// MCP keeps these schemes for what a client fetches by itself.
bool is_web_address(json::Value uri) {
  const std::string text = ascii_lower(uri.text().substr(0, 8));
  return text.starts_with("https://") || text.starts_with("http://");
}

}  // namespace

Result<Owned> Renaming::subject_of(const mcp::Message& request) const {
  const std::string subject = mcp::subject_of(request).text();
  if (has_named_subject(request)) {
    if (request.is(mcp::Method::tools_call) && subject == kStatusTool) return Owned();
    if (auto found = names_.find_name(subject, shortened_)) return *std::move(found);
    return fail("there is no {} {}. At /mcp a name is SERVER__NAME; list them again to see which there are",
                request.is(mcp::Method::tools_call) ? "tool" : "prompt", visible(subject, 128));
  }
  if (!has_uri_subject(request)) return Owned();
  if (auto found = names_.find_uri(subject)) return *std::move(found);
  return fail("no server has the resource {0}. At /mcp a URI names its server, as in bulkhead://SERVER/{0}",
              visible(subject, 256));
}

void Renaming::to_server(const std::string& server, const mcp::Message& message,
                         json::Splices& splices) const {
  const auto unwrap_id = [&](json::Value id) {
    const auto found = names_.find_id(id.text());
    if (found && found->server == server) splices.replace(id, json_quote(found->value));
    return found && found->server == server;
  };
  const json::Value body = body_of(message);
  const json::Value related = body["_meta"][mcp::meta_key::kRelatedTask];
  if (related && !unwrap_id(related["taskId"])) splices.remove(body["_meta"], related);
  if (!message.is_request()) return;
  if (message.has(mcp::Trait::about_tasks)) unwrap_id(body["taskId"]);
  if (const auto subject = subject_of(message); subject && subject->server == server)
    splices.replace(mcp::subject_of(message), json_quote(subject->value));
}

void Renaming::wrap_uri(const std::string& server, json::Value uri, json::Splices& splices) const {
  if (uri.is_string()) splices.replace(uri, json_quote(names_.uri({server, uri.text()})));
}

void Renaming::wrap_id(const std::string& server, json::Value id, json::Splices& splices) const {
  if (id.is_string()) splices.replace(id, json_quote(names_.id({server, id.text()})));
}

// The page of an MCP App, under its present key, its earlier one, and that of OpenAI's SDK.
void Renaming::wrap_app(const std::string& server, json::Value meta, json::Splices& splices) const {
  for (const json::Value uri :
       {meta["ui"]["resourceUri"], meta["ui/resourceUri"], meta["openai/outputTemplate"]})
    wrap_uri(server, uri, splices);
}

void Renaming::wrap_content(const std::string& server, json::Value block, json::Splices& splices) const {
  if (!is_web_address(block["uri"])) wrap_uri(server, block["uri"], splices);
  wrap_uri(server, block["resource"]["uri"], splices);
}

void Renaming::to_client(const std::string& server, const mcp::Message& message,
                         json::Splices& splices) const {
  const json::Value body = body_of(message);
  mcp::for_each_request_to_client(message, [&](std::string_view, json::Value params) {
    wrap_id(server, params["elicitationId"], splices);
  });
  wrap_id(server, body["_meta"][mcp::meta_key::kRelatedTask]["taskId"], splices);
  if (message.is_request()) return;

  wrap_id(server, body["taskId"], splices);
  wrap_id(server, body["task"]["taskId"], splices);
  for (const json::Value task : body["tasks"]) wrap_id(server, task["taskId"], splices);
  for (const json::Value id : body["notifications"]["taskIds"]) wrap_id(server, id, splices);
  if (message.is(mcp::Method::elicitation_complete)) wrap_id(server, body["elicitationId"], splices);
  if (message.is(mcp::Method::resources_updated)) wrap_uri(server, body["uri"], splices);
  if (message.is(mcp::Method::log_message)) {
    const std::string logger = body["logger"].text();
    splices.set(body, "logger", json_quote(logger.empty() ? server : fmt::format("{}/{}", server, logger)));
  }
  // A finished task holds the result of its call.
  for (const json::Value result : {body, body["result"]}) {
    wrap_app(server, result["_meta"], splices);
    for (const json::Value block : result["content"]) wrap_content(server, block, splices);
    for (const json::Value turn : result["messages"]) wrap_content(server, turn["content"], splices);
    for (const json::Value part : result["contents"]) wrap_uri(server, part["uri"], splices);
  }
}

std::string Renaming::item_to_client(const std::string& server, mcp::MethodInfo listing,
                                     json::Value item) const {
  json::Splices splices;
  if (listing == mcp::Method::tools_list || listing == mcp::Method::prompts_list) {
    splices.set(item, "name", json_quote(names_.name({server, item["name"].text()}, shortened_)));
  } else {
    wrap_id(server, item["name"], splices);
    wrap_id(server, item["taskId"], splices);
    wrap_uri(server, item["uri"], splices);
    wrap_uri(server, item["uriTemplate"], splices);
  }
  // A client shows the title in place of the name.
  for (const json::Value title : {item["title"], item["annotations"]["title"]}) {
    if (title.is_string()) splices.replace(title, json_quote(fmt::format("{}: {}", server, title.text())));
  }
  wrap_app(server, item["_meta"], splices);
  return splices.apply(item);
}

}  // namespace bulkhead::multiplexer
