#include "model/policy/journal_settings.h"

#include <algorithm>

#include "lib/net/url.h"
#include "model/policy/journal_keys.h"

namespace bulkhead::policy {
namespace {

Strings header_sources(const JournalSettings& settings, std::string_view scheme) {
  Strings sources;
  for (const ExportSettings* destination : {&settings.managed_export, &settings.own_export}) {
    if (destination->headers_from.starts_with(scheme))
      sources.push_back(destination->headers_from.substr(scheme.size()));
  }
  return sources;
}

// One process exports for every project, so no project can be meant.
std::string export_path_complaint(const std::string& path) {
  return path.starts_with('/') || path.starts_with("~/") ? path_complaint(path) : "must begin with / or ~/";
}

}  // namespace

std::vector<ExportSettings> JournalSettings::destinations() const {
  std::vector<ExportSettings> all;
  if (!managed_export.endpoint.empty()) all.push_back(managed_export);
  if (!own_export.endpoint.empty() && own_export.endpoint != managed_export.endpoint)
    all.push_back(own_export);
  return all;
}

Strings JournalSettings::header_files() const { return header_sources(*this, "file:"); }
Strings JournalSettings::header_variables() const { return header_sources(*this, "env:"); }

void impose(const JournalSettings& managed, JournalSettings& own) {
  own.managed_export = managed.own_export;
  if (managed.arguments) own.arguments = managed.arguments;
  // Records wait in the journal until they are sent, so a destination needs the usual retention at least.
  const bool exports = !managed.own_export.endpoint.empty();
  const JournalSettings usual;
  if (exports || managed.keep_days != usual.keep_days)
    own.keep_days = std::max(own.keep_days, managed.keep_days);
  if (exports || managed.max_size != usual.max_size) own.max_size = std::max(own.max_size, managed.max_size);
}

void check_export(Table& table, ExportSettings& settings) {
  if (settings.endpoint.empty()) {
    if (!table.keys().empty())
      table.refuse("", R"(needs an endpoint, such as "https://otel.example.com:4318")");
    return;
  }
  const auto url = net::parse_url(settings.endpoint);
  if (!url || !url->query.empty() || !url->fragment.empty())
    return table.refuse("endpoint",
                        R"(must be a URL with no query, such as "https://otel.example.com:4318")");
  if (!url->userinfo.empty())
    return table.refuse("endpoint", "must hold no password; send an Authorization header with headers_from");
  settings.endpoint = url->text();
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  for (const std::string_view signal : kExportSignals) {
    if (settings.endpoint.ends_with(fmt::format("/v1/{}", signal)))
      table.refuse("endpoint", fmt::format("must not end in /v1/{}, which is added; see `signals`", signal));
  }

  const auto is_signal = [](const std::string& word) { return std::ranges::count(kExportSignals, word) > 0; };
  if (settings.signals.empty() || !std::ranges::all_of(settings.signals, is_signal))
    table.refuse("signals", R"(must list one or more of "logs", "traces" and "metrics")");

  if (const std::string& from = settings.headers_from; from.starts_with("file:")) {
    Text{export_path_complaint}.check(table, "headers_from", from.substr(5));
  } else if (!from.empty() && (!from.starts_with("env:") || !variable_complaint(from.substr(4)).empty())) {
    table.refuse("headers_from", R"(must be "file:PATH" or "env:NAME", never the headers themselves)");
  }
  if (!settings.ca_file.empty()) Text{export_path_complaint}.check(table, "ca_file", settings.ca_file);
  if (!settings.proxy.empty()) {
    const auto proxy = net::parse_url(settings.proxy);
    if (!proxy || !proxy->userinfo.empty())
      table.refuse("proxy", "must be a URL with no password; one with a password goes in HTTPS_PROXY");
  }
}

}  // namespace bulkhead::policy
