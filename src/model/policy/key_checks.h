#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/policy/key_formats.h"
#include "model/policy/policy.h"
#include "model/policy/serve_settings.h"
#include "model/policy/table.h"

// The checks and formats that belong to particular rows of policy_keys.h.
namespace bulkhead::policy {

inline constexpr uint64_t kLargestCount = 1'000'000'000;

// Each says what is wrong with one string, or returns an empty one.
std::string pattern_complaint(const std::string& path);
std::string path_complaint(const std::string& path);
std::string program_complaint(const std::string& program);
std::string host_complaint(const std::string& host);
std::string remote_complaint(const std::string& remote);
std::string variable_complaint(const std::string& name);
std::string header_complaint(const std::string& name);
std::string label_complaint(const std::string& label);
std::string folder_name_complaint(const std::string& name);
std::string one_line_complaint(const std::string& text);
std::string regex_complaint(const std::string& regex);

// The value of the `isolation` key. A remote server has the default.
std::string_view isolation_name(const Backend& backend);

// The format of `isolation`. begin_entry() has already chosen the kind of backend.
struct IsolationWord {
  static void read(Table& table, std::string_view key, Backend& target);
  static Json print(const Backend& backend) { return Json(isolation_name(backend)); }
  static JsonObject schema(const Backend& backend);
};

// The format of a flow's `from` and `to`.
struct FlowEnd {
  static void read(Table& table, std::string_view key, std::string& target);
  static Json print(const std::string& name) { return Json(name); }
  static JsonObject schema(const std::string& /*name*/) { return {{"type", "string"}, {"minLength", 1}}; }
};

// These run before a table's keys are read.
void begin_policy(Table& root, Policy& policy);
void begin_entry(Table& table, Entry& entry);
void begin_serve_limits(Table& table, ServeLimits& limits);
void expect_server_name(Table& servers, const std::string& name);
void expect_secret_table(Table& secrets, const std::string& name);
void expect_rule_table(Table& rules, const std::string& pattern);

// These run afterwards. Some also bring a value to its normal form.
void check_secret_source(Table& table, Secret& secret);
void check_mode_rule(Table& table, ModeRule& rule);
void check_flow(Table& table, const Flow& flow, const std::vector<Flow>& earlier);
void check_serve(Table& table, ServeSettings& serve);

}  // namespace bulkhead::policy
