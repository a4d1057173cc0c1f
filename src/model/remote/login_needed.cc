#include "model/remote/login_needed.h"

#include "lib/json/json.h"
#include "lib/json/splices.h"

namespace bulkhead::remote {
namespace {

constexpr std::string_view kLoginMark = "bulkhead/loginNeeded";

}  // namespace

bool says_login_is_needed(const mcp::Message& answer) {
  return answer.error()["code"].integer() == mcp::error_code::kRefused &&
         answer.error()["data"][kLoginMark].is_true();
}

std::string make_login_error(std::string_view id, std::string_view message) {
  return fmt::format(R"({{"jsonrpc":"2.0","id":{},"error":{{"code":{},"message":{},"data":{{"{}":true}}}}}})",
                     id, mcp::error_code::kRefused, json_quote(message), kLoginMark);
}

std::string without_login_mark(const mcp::Message& answer) {
  const json::Value data = answer.error()["data"];
  if (!data[kLoginMark]) return std::string(answer.bytes());
  json::Splices splices;
  splices.remove(data, data[kLoginMark]);
  return splices.apply(answer.root());
}

}  // namespace bulkhead::remote
