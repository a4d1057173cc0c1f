#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "confined/telemetry/otlp.h"
#include "lib/json/document.h"
#include "model/events/event.h"

namespace bulkhead::telemetry {

// A line of the journal, in the terms of OpenTelemetry's semantic conventions for MCP.
class ExportedRecord {
 public:
  // `launch` is the one whose file held the line, whatever the line says.
  static std::optional<ExportedRecord> parse(json::Parser& parser, std::string launch, std::string_view line);

  std::string text(std::string_view member) const { return document_.root()[member].text(); }
  int64_t integer(std::string_view member) const { return document_.root()[member].integer().value_or(0); }
  bool is(EventKind kind) const { return document_.root()["kind"].equals(spelling(kind)); }

  Proto log_record(int64_t observed) const;
  Proto span() const;  // Of an answer.
  // Of an answer: those that its span shares with the histogram of durations.
  void add_operation(Attributes& attributes) const;
  std::string_view transport() const;

 private:
  ExportedRecord(std::string launch, json::Document document, int64_t time)
      : launch_(std::move(launch)), document_(std::move(document)), time_(time) {}

  struct Ids {
    std::string trace;
    std::string span;
    std::string parent;
  };
  std::optional<Ids> ids() const;
  std::string error_type() const;
  std::string body() const;
  void add_source(Attributes& attributes) const;

  std::string launch_;
  json::Document document_;
  int64_t time_;  // Unix milliseconds.
};

}  // namespace bulkhead::telemetry
