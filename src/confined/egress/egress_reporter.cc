#include "confined/egress/egress_reporter.h"

#include <tuple>
#include <utility>

#include "lib/ipc/packets.h"
#include "lib/net/host_grant.h"

namespace bulkhead::egress {
namespace {

// So that a server cannot fill the journal, or this process's memory, by inventing names.
constexpr size_t kMostReports = 1000;
constexpr size_t kMostRequests = 1000;  // In a minute.

Event refusal_of(std::string_view host, uint16_t port, const Rule& rule, std::string_view why) {
  const std::string place = net::format_host_port(host, port);
  return {EventKind::egress, Verdict::refuse, place, rule, fmt::format("Refused for {}: {}.", place, why)};
}

}  // namespace

void Reporter::allowed(std::string_view host, uint16_t port) {
  const std::string place = net::format_host_port(host, port);
  report({EventKind::egress, Verdict::allow, place, RuleId::hosts, fmt::format("Connected to {}.", place)});
}

Event Reporter::not_granted(std::string_view host, uint16_t port) const {
  if (const auto address = net::parse_address(host);
      address && !net::within_reach(*address, net::Reach::private_too)) {
    return refusal_of(
        host, port, RuleId::hosts,
        fmt::format("{} addresses cannot be granted", net::class_name(net::classify(*address))));
  }
  const std::string place = net::format_host_port(host, port);
  return {EventKind::egress,
          Verdict::refuse,
          place,
          RuleId::hosts,
          fmt::format("Refused network access to {}: it is not granted.", place),
          grant_for(host, port, false)};
}

Event Reporter::out_of_reach(std::string_view host, uint16_t port, const net::Address& address) const {
  const std::string place = net::format_host_port(host, port);
  const bool grantable = net::within_reach(address, net::Reach::private_too);
  return {EventKind::egress,
          Verdict::refuse,
          place,
          grantable ? RuleId::private_hosts : RuleId::hosts,
          fmt::format("Refused network access to {}: it resolves to the {} address {}{}.", place,
                      net::class_name(net::classify(address)), address.text(),
                      grantable ? "" : ", which cannot be granted"),
          grantable ? grant_for(host, port, true) : Fix()};
}

void Reporter::refused(std::string_view host, uint16_t port, const Rule& rule, std::string_view why,
                       SeenRequest request) {
  Event refusal = refusal_of(host, port, rule, why);
  refusal.request = std::move(request);
  report(refusal);
}

void Reporter::requested(std::string_view host, uint16_t port, SeenRequest request) {
  const std::string place = net::format_host_port(host, port);
  const auto note = [&](std::string text) {
    send({EventKind::egress, Verdict::allow, "", RuleId::journal, std::move(text)});
  };
  const std::lock_guard lock(mutex_);
  if (const auto now = std::chrono::steady_clock::now(); now >= minute_end_) {
    minute_end_ = now + std::chrono::minutes(1);
    const size_t left_out = std::exchange(reads_, {}).left_out + std::exchange(others_, {}).left_out;
    if (left_out > 0) note(fmt::format("{} requests were not recorded.", left_out));
  }
  const bool only_reads = request.method == "GET" || request.method == "HEAD";
  if (Budget& budget = only_reads ? reads_ : others_; budget.sent < kMostRequests) {
    ++budget.sent;
    send({EventKind::egress, Verdict::allow, place, RuleId::none, "", {}, std::move(request)});
  } else if (budget.left_out++ == 0) {
    note(fmt::format(
        "Over {} requests {} GET and HEAD in a minute; the rest of this minute's are not recorded.",
        kMostRequests, only_reads ? "by" : "other than"));
  }
}

void Reporter::send(const Event& event) const {
  std::ignore = ipc::send_packet<Event>(events_, clipped(event));
}

void Reporter::holding(Event refusal) {
  refusal.verdict = Verdict::ask;
  send(refusal);
}

void Reporter::failed(std::string_view host, uint16_t port, const Error& error) {
  const std::string place = net::format_host_port(host, port);
  report({EventKind::egress, Verdict::warn, place, RuleId::none,
          fmt::format("{} is granted but was not reached: {}.", place, error.message)});
}

void Reporter::swapped(std::string_view host, uint16_t port, std::string_view secret) {
  const std::string place = net::format_host_port(host, port);
  report({EventKind::egress, Verdict::allow, place, Rule::named(fmt::format("secrets.{}", secret)),
          fmt::format("Sent the secret {} to {}.", secret, place)});
}

void Reporter::report(const Event& event) {
  // Held while sending, so that no thread acts on a decision before it is on record.
  const std::lock_guard lock(mutex_);
  auto& sent = sent_[event.verdict];
  if (sent.contains(event.reason)) {
    // A repetition may explain another call. It is left out while the reader is behind, so that a flood of
    // them holds up nothing.
    if (event.verdict != Verdict::allow && ipc::has_room(events_)) send(event);
    return;
  }
  if (sent.size() >= kMostReports) return;
  sent.insert(event.reason);
  send(event);
  if (sent.size() < kMostReports) return;
  std::ignore = ipc::send_packet<Event>(
      events_,
      {EventKind::egress, Verdict::warn, "", RuleId::none,
       fmt::format(
           "After {} network events of the verdict \"{}\", no more are reported. The rules still apply.",
           kMostReports, spelling(event.verdict))});
}

Fix Reporter::grant_for(std::string_view host, uint16_t port, bool is_private) const {
  return fix::Allow{server_,
                    {is_private ? GrantKey::private_hosts : GrantKey::hosts,
                     net::format_host_port(host, port == 80 || port == 443 ? 0 : port)}};
}

}  // namespace bulkhead::egress
