#pragma once

#include <array>
#include <string_view>

#include "model/policy/common_formats.h"
#include "model/policy/journal_settings.h"
#include "model/policy/key_table.h"
#include "model/policy/nested_formats.h"

// The keys of [journal]. See policy_keys.h.
namespace bulkhead::policy {

inline constexpr auto kExportSignals = std::to_array<std::string_view>({"logs", "traces", "metrics"});

void check_export(Table& table, ExportSettings& settings);

template <>
inline constexpr auto kKeys<ExportSettings> = key_table<ExportSettings>(
    {.after = check_export},
    key("endpoint", &ExportSettings::endpoint, Text{},
        "The collector's OTLP/HTTP address, without /v1/logs."),
    key("signals", &ExportSettings::signals, List{{.keywords = R"({"enum": ["logs", "traces", "metrics"]})"}},
        "What is sent; all three when unset."),
    key("headers_from", &ExportSettings::headers_from,
        Text{.keywords = R"re({"pattern": "^(env|file):."})re"},
        "env:NAME or file:PATH, which holds the headers to send."),
    key("ca_file", &ExportSettings::ca_file, Text{}, "The only certificates that vouch for the collector."),
    key("proxy", &ExportSettings::proxy, Text{}, "An HTTP proxy, in place of the environment's."),
    key("resource", &ExportSettings::resource, Pairs{}, "Further resource attributes."),
    key("max_backlog", &ExportSettings::max_backlog, Size{}, "The most records that wait to be sent."));

template <>
inline constexpr auto kKeys<JournalSettings> = key_table<JournalSettings>(
    {}, key("keep_days", &JournalSettings::keep_days, Number{1, 36500}, "Days to keep."),
    key("max_size", &JournalSettings::max_size, Size{}, "The most to keep."),
    key("arguments", &JournalSettings::arguments, Choice{},
        "shapes records arguments' names, types and sizes; redacted, their values too, less credentials."),
    key("export", &JournalSettings::own_export, Nested{}, "Where records are sent, over OTLP/HTTP."),
    NotAKey{&JournalSettings::managed_export});  // It is `export` of the administrator's policy.

}  // namespace bulkhead::policy
