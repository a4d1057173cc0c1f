// An MCP server so small that a thousand can run at once. It appends the text of each call to the file that
// is its argument, so a call that ran twice shows, and then answers with that text.
#include <fcntl.h>

#include <chrono>
#include <iostream>
#include <string>
#include <thread>

#include "lib/base/fd.h"
#include "lib/json/json.h"

namespace bulkhead {
namespace {

Json tool_named(const char* name) {
  const JsonObject properties{{"text", JsonObject{{"type", "string"}}},
                              {"wait", JsonObject{{"type", "integer"}}}};
  return JsonObject{{"name", name},
                    {"description", "Notes the text, waits for some milliseconds, and repeats it."},
                    {"inputSchema", JsonObject{{"type", "object"}, {"properties", properties}}}};
}

Result<JsonObject> result_for(const Json& request, int ledger) {
  const std::string method = string_member(request, "method");
  const Json& params = member(request, "params");
  if (method == "initialize") {
    return JsonObject{{"protocolVersion", member(params, "protocolVersion")},
                      {"capabilities", JsonObject{{"tools", JsonObject()}}},
                      {"serverInfo", JsonObject{{"name", "ledger"}, {"version", "1.0.0"}}}};
  }
  if (method == "tools/list")
    return JsonObject{{"tools", JsonArray{tool_named("note"), tool_named("guarded")}}};
  if (method != "tools/call") return fail("there is no such method");
  const std::string text = string_member(member(params, "arguments"), "text");
  TRY(write_all(ledger, text + "\n"));
  std::this_thread::sleep_for(std::chrono::milliseconds(integer_member(member(params, "arguments"), "wait")));
  JsonArray content;
  content.push_back(JsonObject{{"type", "text"}, {"text", text}});
  return JsonObject{{"content", content}};
}

Result<> serve_ledger(const std::string& path) {
  const Fd ledger = TRY(open_file(path, O_WRONLY | O_APPEND | O_CREAT));
  for (std::string line; std::getline(std::cin, line);) {
    const Json request = TRY(parse_json(line));
    if (member(request, "id").is_null()) continue;
    JsonObject answer{{"jsonrpc", "2.0"}, {"id", member(request, "id")}};
    if (const auto result = result_for(request, ledger.get())) {
      answer["result"] = *result;
    } else {
      answer["error"] = JsonObject{{"code", -32601}, {"message", result.error().message}};
    }
    TRY(write_all(1, to_json(answer) + "\n"));
  }
  return {};
}

}  // namespace
}  // namespace bulkhead

int main(int count, char** arguments) {
  if (count != 2) return 2;
  const auto served = bulkhead::serve_ledger(arguments[1]);
  if (!served) std::cerr << served.error().message << '\n';
  return served ? 0 : 1;
}
