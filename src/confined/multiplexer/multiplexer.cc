#include "confined/multiplexer/multiplexer.h"

#include <algorithm>
#include <utility>

#include "model/mcp/page_walk.h"

namespace bulkhead::multiplexer {
namespace {

constexpr int kWarningRank = 3;

std::string as_array(const Strings& elements) { return fmt::format("[{}]", join(elements, ",")); }

}  // namespace

void remove_client_tasks(json::Value initialize_params, json::Splices& splices) {
  splices.remove(initialize_params["capabilities"], initialize_params["capabilities"]["tasks"]);
}

Multiplexer::Multiplexer(Renaming renaming, Options options, std::function<int64_t()> next_id)
    : renaming_(std::move(renaming)), options_(options), next_id_(std::move(next_id)) {}

void Multiplexer::to_client(std::string server, std::string json) {
  actions_.push_back({Action::Kind::to_client, std::move(server), std::move(json)});
}

Actions Multiplexer::from_client(const mcp::Message& request, const std::string& server,
                                 const Caller& caller) {
  const mcp::MethodInfo method = request.method_info();
  const mcp::Method greeting =
      options_.era == mcp::Era::legacy ? mcp::Method::initialize : mcp::Method::server_discover;
  if (!server.empty()) {
    json::Splices splices;
    renaming_.to_server(server, request, splices);
    actions_.push_back({Action::Kind::request, server, splices.apply(request.root()),
                        request.id().integer().value_or(0), method});
  } else if (method == greeting || !mcp::list_member(method).empty()) {
    gather(request, method, caller);
  } else if (method == mcp::Method::tools_call && request.params()["name"].equals(kStatusTool)) {
    gather(request, mcp::info_of(mcp::Method::tools_list), caller);
  } else if (method == mcp::Method::ping) {
    to_client("", make_own_result(request, options_.era, {}));
  } else if (method == mcp::Method::logging_set_level) {
    set_log_level(request, caller);
  } else if (method == mcp::Method::subscriptions_listen && options_.era == mcp::Era::modern) {
    listen(request, caller);
  } else {
    to_client("", mcp::make_error(request.id().raw(), mcp::error_code::kUnknownMethod,
                                  "/mcp has no such method; a server's own methods are at /mcp/NAME"));
  }
  return std::exchange(actions_, {});
}

// A server that has no sandbox learns the level from the session's setup, when it gets one.
void Multiplexer::set_log_level(const mcp::Message& request, const Caller& caller) {
  const auto rank = mcp::log_rank(request.params()["level"]);
  if (!rank)
    return to_client("",
                     mcp::make_error(request.id().raw(), mcp::error_code::kInvalidParams, "no such level"));
  wants_warnings_ = *rank <= kWarningRank;
  for (const std::string& server : caller.running) {
    const auto& capabilities = members_[server].capabilities;
    if (capabilities && !capabilities->contains("logging")) continue;
    const int64_t id = next_id_();
    own_requests_[id] = 0;
    actions_.push_back({Action::Kind::request, server, mcp::with_id(request, std::to_string(id)), id,
                        request.method_info()});
  }
  to_client("", make_own_result(request, options_.era, {}));
}

void Multiplexer::listen(const mcp::Message& request, const Caller& caller) {
  const int64_t id = request.id().integer().value_or(0);
  const json::Value wanted = request.params()["notifications"];
  const CombinedNames& names = renaming_.names();
  Listen& listen = listens_[id];
  mcp::Members lists;
  for (const mcp::ListKind& kind : mcp::kListKinds) {
    if (!wanted[kind.filter].is_true()) continue;
    lists.emplace_back(kind.filter, "true");
    listen.notifications.emplace(kind.notification);
  }
  mcp::Members granted = lists;
  std::map<std::string, mcp::Members> watched;
  for (const std::string_view key : {"resourceSubscriptions", "taskIds"}) {
    std::map<std::string, Strings> by_server;
    Strings all;
    for (const json::Value one : wanted[key]) {
      const auto owned = key == "taskIds" ? names.find_id(one.text()) : names.find_uri(one.text());
      if (!owned || std::ranges::find(caller.servers, owned->server) == caller.servers.end()) continue;
      by_server[owned->server].push_back(json_quote(owned->value));
      all.emplace_back(one.raw());
    }
    for (const auto& [server, own] : by_server) watched[server].emplace_back(key, as_array(own));
    if (!all.empty()) granted.emplace_back(key, as_array(all));
  }
  const std::string meta = mcp::make_object({{mcp::meta_key::kSubscription, std::to_string(id)}});
  to_client("", mcp::make_notification(
                    mcp::Method::subscriptions_acknowledged,
                    mcp::make_object({{"notifications", mcp::make_object(granted)}, {"_meta", meta}})));
  for (const std::string& server : caller.servers) {
    mcp::Members filter = watched[server];
    const auto kind = filter.empty() ? Action::Kind::listen_passively : Action::Kind::listen;
    filter.insert(filter.end(), lists.begin(), lists.end());
    if (filter.empty()) continue;
    const int64_t own = next_id_();
    own_requests_[own] = id;
    listen.parts[own] = server;
    json::Splices splices;
    splices.replace(request.id(), std::to_string(own));
    splices.replace(wanted, mcp::make_object(filter));
    splices.remove(request.params()["_meta"], request.params()["_meta"][mcp::meta_key::kRelatedTask]);
    actions_.push_back({kind, server, splices.apply(request.root()), own, request.method_info()});
  }
}

Actions Multiplexer::cancel(int64_t id) {
  if (auto gathering = gatherings_.extract(id)) {
    for (Part& part : gathering.mapped().parts) stop_asking(part);
  }
  if (const auto listen = listens_.extract(id)) {
    for (const auto& [own, server] : listen.mapped().parts) {
      own_requests_.erase(own);
      actions_.push_back({Action::Kind::cancel, server, "", own});
    }
  }
  return std::exchange(actions_, {});
}

Actions Multiplexer::from_server(const std::string& server, const mcp::Message& message) {
  if (message.is_request() && message.has(mcp::Trait::about_tasks)) {
    actions_.push_back({Action::Kind::tell, server,
                        mcp::make_error(message.id().raw(), mcp::error_code::kUnknownMethod,
                                        "the client runs no tasks for this server")});
  } else if (message.is_request()) {
    relay(server, message);
  } else if (!message.is_answer()) {
    on_notification(server, message);
  } else if (const auto own = own_requests_.extract(message.id().integer().value_or(0))) {
    // One server's subscription may end while the others' go on.
    if (const auto listen = listens_.find(own.mapped()); listen != listens_.end())
      listen->second.parts.erase(own.key());
    if (gatherings_.contains(own.mapped())) on_part(own.mapped(), message);
  } else {
    if (message.result()) note_success(server);
    json::Splices splices;
    splices.replace(message.result()["_meta"][mcp::meta_key::kServerInfo], own_server_info());
    relay(server, message, std::move(splices));
  }
  return std::exchange(actions_, {});
}

void Multiplexer::on_notification(const std::string& server, const mcp::Message& notification) {
  if (notification.is(mcp::Method::subscriptions_acknowledged)) return;
  if (options_.era == mcp::Era::legacy || notification.is(mcp::Method::progress) ||
      notification.is(mcp::Method::log_message)) {
    return relay(server, notification);
  }
  const json::Value token = notification.params()["_meta"][mcp::meta_key::kSubscription];
  const auto own = own_requests_.find(token.integer().value_or(0));
  if (own == own_requests_.end() || notification.is(mcp::Method::cancelled)) return;
  const auto listen = listens_.find(own->second);
  if (listen == listens_.end() || listen->second.parts[own->first] != server) return;
  json::Splices splices;
  splices.replace(token, std::to_string(listen->first));
  relay(server, notification, std::move(splices));
}

void Multiplexer::relay(const std::string& server, const mcp::Message& message, json::Splices splices) {
  renaming_.to_client(server, message, splices);
  to_client(server, splices.apply(message.root()));
}

void Multiplexer::note_success(const std::string& server) {
  Member& member = members_[server];
  member.failure.clear();
  if (!std::exchange(member.was_left_out, false)) return;
  for (const mcp::ListKind& kind : mcp::kListKinds) announce_change(server, kind);
}

void Multiplexer::announce_change(const std::string& server, const mcp::ListKind& kind) {
  if (options_.era == mcp::Era::legacy)
    return to_client(server, mcp::make_notification(kind.notification, ""));
  for (const auto& [id, listen] : listens_) {
    if (!listen.notifications.contains(std::string(kind.notification))) continue;
    const std::string meta = mcp::make_object({{mcp::meta_key::kSubscription, std::to_string(id)}});
    to_client(server, mcp::make_notification(kind.notification, mcp::make_object({{"_meta", meta}})));
  }
}

std::string Multiplexer::answer_for(const std::string& server, const mcp::Message& answer) const {
  json::Splices splices;
  renaming_.to_server(server, answer, splices);
  return splices.apply(answer.root());
}

mcp::SessionSetup Multiplexer::setup_for(const std::string& server, const mcp::SessionSetup& setup) const {
  mcp::SessionSetup own;
  if (const auto params = json::Document::parse(setup.initialize_params)) {
    json::Splices splices;
    remove_client_tasks(params->root(), splices);
    own.initialize_params = splices.apply(params->root());
  }
  for (const auto& [uri, request] : setup.requests) {
    if (request.method == mcp::Method::logging_set_level) {
      own.requests[uri] = request;
    } else if (const auto owned = renaming_.names().find_uri(uri); owned && owned->server == server) {
      own.requests[uri] = {request.method, mcp::make_object({{"uri", json_quote(owned->value)}})};
    }
  }
  return own;
}

}  // namespace bulkhead::multiplexer
