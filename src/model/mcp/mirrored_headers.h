#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/text.h"
#include "model/mcp/message.h"

// The parts of a request that revision 2026-07-28 repeats in HTTP headers, for proxies to route by.
namespace bulkhead::mcp {

// As it is, or as =?base64?...?= where a header could not carry it unchanged.
std::string encode_header_value(std::string_view text);
std::optional<std::string> decode_header_value(std::string_view value);

// What Mcp-Name stands for: the name, URI or task id. Missing for other methods.
json::Value mirrored_name(const Message& request);

// A property that x-mcp-header marks.
struct HeaderParameter {
  std::string header;  // "Mcp-Param-Region"
  Strings path;        // From the tool's arguments down.
};

// Fails where an annotation breaks the rules; an HTTP client must then drop the tool.
Result<std::vector<HeaderParameter>> find_header_parameters(json::Value input_schema);

// The header's text before encoding. Empty if the header is to be left out.
std::optional<std::string> parameter_text(const HeaderParameter& parameter, json::Value arguments);

}  // namespace bulkhead::mcp
