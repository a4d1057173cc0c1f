#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "lib/json/document.h"
#include "model/mcp/methods.h"

namespace bulkhead::mcp {

namespace error_code {
inline constexpr int kParse = -32700;
inline constexpr int kInvalidRequest = -32600;
inline constexpr int kUnknownMethod = -32601;
inline constexpr int kInvalidParams = -32602;
inline constexpr int kInternal = -32603;
inline constexpr int kRefused = -31000;  // Ours, outside the reserved range.
}  // namespace error_code

// One JSON-RPC message with a sound envelope.
class Message {
 public:
  enum class Kind { request, notification, result, error };

  // Refuses a malformed envelope, and protocol keys that differ from the real ones only in case.
  // It takes `document` only if it succeeds.
  static Result<Message> from(json::Document&& document);
  static Result<Message> parse(std::string bytes);

  Kind kind() const { return kind_; }
  bool is_request() const { return kind_ == Kind::request; }
  bool is_answer() const { return kind_ == Kind::result || kind_ == Kind::error; }

  std::string_view bytes() const { return document_.bytes(); }
  json::Value root() const { return document_.root(); }
  json::Value id() const { return id_; }
  const std::string& method() const { return method_; }  // Empty in an answer.
  MethodInfo method_info() const { return method_info_; }
  bool is(Method method) const { return method_info_ == method; }
  bool has(Trait trait) const { return method_info_.has(trait); }
  json::Value params() const { return root()["params"]; }
  json::Value result() const { return root()["result"]; }
  json::Value error() const { return root()["error"]; }

 private:
  explicit Message(json::Document document) : document_(std::move(document)) {}

  json::Document document_;
  Kind kind_ = Kind::notification;
  json::Value id_;
  std::string method_;
  MethodInfo method_info_;
};

// Equal for ids that a peer would take as equal: 1 and 1.0, but not 1 and "1".
std::string id_key(json::Value id);

// Each takes and returns JSON text, without a line end. Empty `params` are left out.
std::string make_request(std::string_view id, std::string_view method, std::string_view params);
std::string make_notification(std::string_view method, std::string_view params);
std::string make_request(std::string_view id, Method method, std::string_view params);
std::string make_notification(Method method, std::string_view params);
std::string make_result(std::string_view id, std::string_view result);
std::string make_error(std::string_view id, int code, std::string_view message);

}  // namespace bulkhead::mcp
