#include "host/telemetry/export_report.h"

#include <algorithm>
#include <chrono>

#include "host/journal/spooler_link.h"

namespace bulkhead::telemetry {
namespace {

constexpr auto kLongestSending = std::chrono::seconds(60);

ExportReport report_on(const journal::ExportQueue& queue) {
  const auto status = queue.read_status();
  ExportReport report{status ? *status : journal::ExportStatus{.trouble = status.error().message}};
  for (const auto& launch : queue.survey().value_or(std::vector<journal::QueuedLaunch>()))
    report.waiting += launch.waiting();
  return report;
}

}  // namespace

std::string ExportReport::text() const {
  Strings parts{waiting == 0 ? "nothing waits" : fmt::format("records waiting: {}", waiting)};
  if (!is_named) parts.emplace_back("this policy does not name it");
  if (!status.trouble.empty()) parts.push_back(status.trouble);
  if (status.delivered != 0) parts.push_back("last delivery " + format_time(status.delivered));
  if (const journal::Losses& lost = status.lost; lost != journal::Losses()) {
    parts.push_back(fmt::format("lost since {}: {} records, {} spans, {} metric points (last because {})",
                                format_time(status.since).substr(0, 10), lost.records, lost.spans,
                                lost.points, status.last_loss));
  }
  return join(parts, "; ");
}

Json ExportReport::json() const {
  return JsonObject{{"endpoint", status.endpoint},
                    {"managed", is_managed},
                    {"waiting", waiting},
                    {"trouble", status.trouble},
                    {"delivered", status.delivered != 0 ? format_time(status.delivered) : ""},
                    {"lost", JsonObject{{"records", status.lost.records},
                                        {"spans", status.lost.spans},
                                        {"points", status.lost.points}}},
                    {"last_loss", status.last_loss}};
}

std::vector<ExportReport> report_exports(const Folders& folders, const policy::JournalSettings& settings) {
  std::vector<ExportReport> reports;
  Strings named;
  for (const policy::ExportSettings& destination : settings.destinations()) {
    const journal::ExportQueue queue(folders, destination.endpoint);
    ExportReport& report = reports.emplace_back(report_on(queue));
    report.status.endpoint = destination.endpoint;
    report.is_managed = destination == settings.managed_export;
    named.push_back(queue.folder());
  }
  for (const journal::ExportQueue& queue : journal::ExportQueue::all(folders)) {
    if (std::ranges::count(named, queue.folder()) > 0) continue;
    ExportReport report = report_on(queue);
    report.is_named = false;
    if (report.waiting > 0) reports.push_back(std::move(report));
  }
  return reports;
}

Result<> send_now(const Caller& caller, const policy::JournalSettings& settings) {
  for (const policy::ExportSettings& destination : settings.destinations()) {
    const journal::SpoolerLink spooler(caller, destination);
    TRY(spooler.queue().set_up());
    spooler.wake_or_replace();
    spooler.flush(std::chrono::steady_clock::now() + kLongestSending);
  }
  return {};
}

}  // namespace bulkhead::telemetry
