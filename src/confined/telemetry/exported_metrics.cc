#include "confined/telemetry/exported_metrics.h"

#include <algorithm>
#include <string_view>

namespace bulkhead::telemetry {
namespace {

// Clients choose the names of methods and tools, and so could make any number of series, of any size.
constexpr size_t kMostSeries = 1000;
constexpr size_t kLongestAttributes = 600;

constexpr uint32_t kNumberAttributes = 7;
constexpr uint32_t kHistogramAttributes = 9;
constexpr uint32_t kGauge = 5;
constexpr uint32_t kSum = 7;
constexpr uint32_t kHistogram = 9;
constexpr uint64_t kCumulative = 2;

template <typename T, size_t N>
std::string_view packed(const std::array<T, N>& values) {
  return {reinterpret_cast<const char*>(values.data()), sizeof values};
}

Proto point_between(int64_t began, int64_t now, const Proto& attributes) {
  return Proto().fixed64(2, nanoseconds(began)).fixed64(3, nanoseconds(now)).add(attributes);
}

Proto metric(std::string_view name, std::string_view description, std::string_view unit, uint32_t type,
             Proto points) {
  if (type != kGauge) points.varint(2, kCumulative);
  if (type == kSum) points.varint(3, 1);  // It is monotonic.
  return Proto().bytes(1, name).bytes(2, description).bytes(3, unit).message(type, points);
}

}  // namespace

ExportedMetrics::Series& ExportedMetrics::series_for(Instrument& instrument, const Attributes& attributes,
                                                     uint32_t field) {
  Proto fields = attributes.fields();
  if (fields.encoded().size() > kLongestAttributes ||
      (instrument.size() >= kMostSeries && !instrument.contains(fields.encoded())))
    fields = Attributes(field).boolean("otel.metric.overflow", true).fields();
  const auto [found, is_new] = instrument.try_emplace(fields.encoded());
  // Before the moment of any point, which back ends would otherwise take for a reset.
  if (is_new) found->second = {fields, unix_milliseconds() - 1};
  return found->second;
}

void ExportedMetrics::observe(Instrument& histogram, const Attributes& attributes, int64_t microseconds) {
  const double seconds = static_cast<double>(std::max<int64_t>(0, microseconds)) / 1e6;
  Series& series = series_for(histogram, attributes, kHistogramAttributes);
  ++series.count;
  series.sum += seconds;
  ++series.buckets.at(std::ranges::lower_bound(kDurationBounds, seconds) - kDurationBounds.begin());
}

void ExportedMetrics::count(const ExportedRecord& record) {
  Attributes decision(kNumberAttributes);
  decision.text("bulkhead.server", record.text("server"))
      .text("bulkhead.kind", record.text("kind"))
      .text("bulkhead.verdict", record.text("verdict"));
  ++series_for(records_, decision, kNumberAttributes).count;

  Attributes attributes(kHistogramAttributes);
  const int64_t microseconds = record.integer("microseconds");
  if (record.is(EventKind::answer)) {
    record.add_operation(attributes);
    observe(operations_, attributes, microseconds);
  } else if (microseconds != 0) {
    attributes.text("bulkhead.server", record.text("server"))
        .text("network.transport", record.transport())
        .text("error.type", record.is(EventKind::exit) ? "" : "_OTHER");
    observe(sessions_, attributes, microseconds);
  }
}

Items ExportedMetrics::items(const journal::SendSignal& order) const {
  const int64_t now = unix_milliseconds();
  Items items;
  const auto add_histogram = [&](std::string_view name, std::string_view description,
                                 const Instrument& histogram) {
    Proto points;
    for (const auto& [key, series] : histogram) {
      points.message(1, point_between(series.began, now, series.attributes)
                            .fixed64(4, series.count)
                            .real(5, series.sum)
                            .bytes(6, packed(series.buckets))
                            .bytes(7, packed(kDurationBounds)));
    }
    if (!histogram.empty()) items.add(metric(name, description, "s", kHistogram, points), histogram.size());
  };
  add_histogram("mcp.server.operation.duration", "From a request's arrival to its answer.", operations_);
  add_histogram("mcp.server.session.duration", "From a server's launch to its end.", sessions_);

  Proto counted;
  for (const auto& [key, series] : records_)
    counted.message(1, point_between(series.began, now, series.attributes).fixed64(6, series.count));
  if (!records_.empty())
    items.add(metric("bulkhead.records", "Records of the journal.", "{record}", kSum, counted),
              records_.size());

  Proto lost;
  journal::Losses losses = order.lost;
  for (const journal::Signal signal :
       {journal::Signal::logs, journal::Signal::traces, journal::Signal::metrics}) {
    const Proto attributes = Attributes(kNumberAttributes).text("bulkhead.signal", spelling(signal)).fields();
    lost.message(1, point_between(order.counted_since, now, attributes).fixed64(6, losses.of(signal)));
  }
  items.add(metric("bulkhead.export.lost", "What never reached this collector.", "{item}", kSum, lost), 3);
  items.add(metric("bulkhead.export.waiting", "Records that have yet to be sent.", "{record}", kGauge,
                   Proto().message(1, Proto().fixed64(3, nanoseconds(now)).fixed64(6, order.waiting))));
  return items;
}

}  // namespace bulkhead::telemetry
