#include "model/mcp/mirrored_headers.h"

#include <algorithm>
#include <cmath>

#include "lib/base/hash.h"

namespace bulkhead::mcp {
namespace {

constexpr std::string_view kWrapperStart = "=?base64?";
constexpr std::string_view kWrapperEnd = "?=";
constexpr size_t kMostHeaderParameters = 100;

bool looks_wrapped(std::string_view text) {
  return text.starts_with(kWrapperStart) && text.ends_with(kWrapperEnd);
}

bool is_header_name(std::string_view name) {
  const auto allowed = [](char c) {
    return c > ' ' && c <= '~' && !std::string_view("\"(),/:;<=>?@[\\]{}").contains(c);
  };
  return !name.empty() && std::ranges::all_of(name, allowed);
}

struct AnnotationSearch {
  Result<> visit(json::Value schema, bool reachable) {
    if (const json::Value mark = schema["x-mcp-header"]) TRY(add(mark, schema["type"], reachable));
    for (const json::Value property : schema["properties"]) {
      if (!schema["properties"].is_object()) break;
      path.push_back(property.key().text());
      TRY(visit(property, reachable));
      path.pop_back();
    }
    for (const char* keyword :
         {"items", "prefixItems", "contains", "additionalProperties", "unevaluatedProperties",
          "unevaluatedItems", "propertyNames", "oneOf", "anyOf", "allOf", "not", "if", "then", "else"}) {
      const json::Value inner = schema[keyword];
      if (inner.is_object()) TRY(visit(inner, false));
      if (inner.is_array()) TRY(visit_each(inner));
    }
    for (const char* keyword : {"patternProperties", "dependentSchemas", "$defs", "definitions"}) {
      TRY(visit_each(schema[keyword]));
    }
    return {};
  }

  Result<> visit_each(json::Value schemas) {
    for (const json::Value schema : schemas) TRY(visit(schema, false));
    return {};
  }

  Result<> add(json::Value mark, json::Value type, bool reachable) {
    if (!reachable || path.empty()) return fail("x-mcp-header is on something other than a plain property");
    if (!is_header_name(mark.text())) return fail("x-mcp-header is not a valid header name");
    if (!type.equals("string") && !type.equals("integer") && !type.equals("boolean")) {
      return fail("x-mcp-header is on a property that is not a string, an integer or a boolean");
    }
    std::string header = "Mcp-Param-" + mark.text();
    const auto same = [&](const HeaderParameter& other) { return equal_ignoring_case(other.header, header); };
    if (std::ranges::any_of(found, same)) return fail("two properties have the same x-mcp-header");
    if (found.size() == kMostHeaderParameters) return fail("too many properties have an x-mcp-header");
    found.push_back({std::move(header), path});
    return {};
  }

  Strings path;
  std::vector<HeaderParameter> found;
};

}  // namespace

std::string encode_header_value(std::string_view text) {
  const bool plain = !text.empty() && trim(text) == text && !looks_wrapped(text) &&
                     std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  return plain ? std::string(text) : fmt::format("{}{}{}", kWrapperStart, to_base64(text), kWrapperEnd);
}

std::optional<std::string> decode_header_value(std::string_view value) {
  const size_t wrapping = kWrapperStart.size() + kWrapperEnd.size();
  if (!looks_wrapped(value) || value.size() < wrapping) return std::string(value);
  const std::string_view inner = value.substr(kWrapperStart.size(), value.size() - wrapping);
  auto text = from_base64(inner);
  return text && to_base64(*text) == inner ? text : std::nullopt;  // One spelling only.
}

json::Value mirrored_name(const Message& request) {
  const MethodInfo method = request.method_info();
  if (method == Method::tools_call || method == Method::prompts_get) return request.params()["name"];
  if (method == Method::resources_read) return request.params()["uri"];
  return method.has(Trait::about_tasks) ? request.params()["taskId"] : json::Value();
}

Result<std::vector<HeaderParameter>> find_header_parameters(json::Value input_schema) {
  AnnotationSearch search;
  TRY(search.visit(input_schema, true));
  return std::move(search.found);
}

std::optional<std::string> parameter_text(const HeaderParameter& parameter, json::Value arguments) {
  constexpr double kLargestExactInteger = 9007199254740991.0;
  json::Value value = arguments;
  for (const std::string& key : parameter.path) value = value[key];
  if (value.is_string()) return value.text();
  if (value.type() == json::Type::boolean) return std::string(value.raw());
  const std::optional<double> number = value.number();
  if (!number || std::abs(*number) > kLargestExactInteger) return std::nullopt;
  return fmt::format("{}", *number);
}

}  // namespace bulkhead::mcp
