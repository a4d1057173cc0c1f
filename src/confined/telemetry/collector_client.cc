#include "confined/telemetry/collector_client.h"

#include <algorithm>
#include <array>
#include <vector>

#include "confined/telemetry/protobuf.h"
#include "lib/http/http_date.h"
#include "model/credentials/redaction.h"

namespace bulkhead::telemetry {
namespace {

using journal::Delivery;
using journal::Handover;

constexpr auto kRequestTime = std::chrono::seconds(10);
constexpr auto kRefusalTime = std::chrono::minutes(5);
constexpr size_t kLargestResponse = size_t{4} << 20;
constexpr size_t kLongestQuotation = 200;
constexpr std::string_view kProtobuf = "application/x-protobuf";
constexpr auto kRetriedStatuses = std::to_array({429, 502, 503, 504});
constexpr auto kUnadmittedStatuses = std::to_array({401, 403, 407});
constexpr auto kOwnHeaders = std::to_array<std::string_view>(
    {"host", "content-type", "content-length", "content-encoding", "transfer-encoding", "connection"});

Result<> add_header(http::Headers& headers, std::string_view name, std::string_view value) {
  if (!http::is_token(name) || !http::is_field_value(value) || value.empty())
    return fail("journal.export.headers_from must hold lines such as \"Authorization: Bearer TOKEN\"");
  if (std::ranges::count(kOwnHeaders, ascii_lower(name)) == 0) headers.add(name, value);
  return {};
}

int64_t seconds_to_wait(const http::Headers& headers) {
  const int64_t seconds = http::retry_after(headers).value_or(std::chrono::seconds(0)).count();
  return std::clamp<int64_t>(seconds, 0, Delivery::kLongestWait);
}

// A collector may quote the credential that it refused, and these words are stored and shown.
std::string quotation(std::string_view text, const http::Headers& sent) {
  text = trim(text.substr(0, 64 << 10));
  std::vector<credentials::Stretch> stretches = credentials::credential_stretches(text.substr(0, 4096));
  for (const http::Header& header : sent.fields) {
    for (const std::string_view word : split(header.value, ' ')) {
      for (size_t at = text.find(word); !word.empty() && at < kLongestQuotation; at = text.find(word, at + 1))
        stretches.push_back({at, word.size()});
    }
  }
  const std::string kept = credentials::redact(text, std::move(stretches), kLongestQuotation);
  return kept.empty() ? "" : fmt::format(", saying \"{}\"", visible(kept, 2 * kLongestQuotation));
}

std::string_view text_field(std::string_view message, uint32_t field) {
  return find_field(message, field).value_or(ProtoField()).bytes;
}

Delivery judge_success(const http::Head& head, const Result<std::string>& body, uint64_t count,
                       const http::Headers& sent) {
  if (head.headers.media_type() == "text/html")
    return {Handover::try_later, count, 0, "a web page answered in place of the collector"};
  if (!body) return {Handover::done, count, 0, "the collector's answer could not be read"};
  const std::string_view partial = head.headers.media_type() == kProtobuf ? text_field(*body, 1) : "";
  const uint64_t rejected = std::min(count, find_field(partial, 1).value_or(ProtoField()).number);
  if (rejected == 0) return {};
  return {Handover::done, rejected, 0,
          "the collector rejected them" + quotation(text_field(partial, 2), sent)};
}

}  // namespace

Result<http::Headers> parse_headers(std::string_view text) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  http::Headers headers;
  for (std::string_view line : split(text, '\n')) {
    line = trim(line);
    if (line.empty() || line.starts_with('#')) continue;
    if (const size_t colon = line.find(':'); colon < line.find('=')) {
      TRY(add_header(headers, trim(line.substr(0, colon)), trim(line.substr(colon + 1))));
      continue;
    }
    for (const std::string_view pair : split(line, ',')) {
      const size_t equals = std::min(pair.find('='), pair.size());
      const std::string_view value = trim(pair.substr(std::min(equals + 1, pair.size())));
      // A bare token in base64 ends in "=", and must not be sent as a header's name.
      const bool is_padding = value.find_first_not_of('=') == std::string_view::npos;
      if (!trim(pair).empty())
        TRY(add_header(headers, trim(pair.substr(0, equals)), is_padding ? "" : net::percent_decode(value)));
    }
  }
  return headers;
}

Delivery judge_response(const http::Head& head, const Result<std::string>& body, uint64_t count,
                        const http::Headers& sent) {
  if (head.status / 100 == 2) return judge_success(head, body, count, sent);
  std::string_view said = body ? std::string_view(*body) : "";
  if (head.headers.media_type() == kProtobuf) said = text_field(said, 2);  // A google.rpc.Status.
  if (head.headers.media_type() == "text/html") said = "";
  Delivery delivery{Handover::done, count, 0,
                    fmt::format("the collector answered {}{}", head.status, quotation(said, sent))};
  if (std::ranges::count(kRetriedStatuses, head.status) > 0) {
    delivery.handover = Handover::try_later;
    delivery.wait_seconds = seconds_to_wait(head.headers);
  } else if (head.status / 100 == 3) {
    delivery.handover = Handover::not_admitted;
    delivery.trouble += "; redirects are not followed, so check journal.export.endpoint";
  } else if (std::ranges::count(kUnadmittedStatuses, head.status) > 0) {
    delivery.handover = Handover::not_admitted;
    delivery.trouble += "; check journal.export.headers_from";
  } else if (head.status == 404) {
    delivery.trouble += "; check journal.export.endpoint and signals";
  }
  return delivery;
}

Result<Delivery> CollectorClient::exchange(journal::Signal signal, std::string_view body, uint64_t count,
                                           const http::Headers& headers) {
  http::Outgoing request{.method = "POST",
                         .url = TRY(net::parse_url(fmt::format("{}/v1/{}", endpoint_, spelling(signal)))),
                         .headers = headers,
                         .body = body,
                         .reach = net::Reach::private_too,
                         .deadline = net::deadline_in(kRequestTime)};
  request.headers.set("Content-Type", kProtobuf);
  if (!request.headers.find("User-Agent")) request.headers.add("User-Agent", "bulkhead");
  http::Incoming response = TRY(client_.send(request));
  return judge_response(response.head(), response.read_all(kLargestResponse, request.deadline), count,
                        headers);
}

Delivery CollectorClient::post(journal::Signal signal, std::string_view body, uint64_t count,
                               const http::Headers& headers) {
  const auto now = std::chrono::steady_clock::now();
  Refusal& refusal = refusals_[signal];
  if (now < refusal.until && refusal.headers.fields == headers.fields) return refusal.delivery;
  const auto delivery = exchange(signal, body, count, headers);
  if (!delivery)
    return {Handover::try_later, count, 0, visible(delivery.error().message, Delivery::kLongestTrouble)};
  if (delivery->handover == Handover::not_admitted) refusal = {headers, *delivery, now + kRefusalTime};
  return *delivery;
}

}  // namespace bulkhead::telemetry
