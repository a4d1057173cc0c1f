#include "confined/front/metrics.h"

#include <string_view>

namespace bulkhead::serve {

void Metrics::OfServer::count_answer(Clock::duration took) {
  const double seconds = std::chrono::duration<double>(took).count();
  ++answers;
  answer_seconds += seconds;
  for (size_t i = 0; i < kBucketSeconds.size(); ++i)
    answers_within[i] += seconds <= kBucketSeconds[i] ? 1 : 0;
}

std::string Metrics::render(size_t connections, const ReplicaCounts& replica) const {
  std::string out;
  std::string_view family;
  const auto declare = [&](std::string_view name, std::string_view type, std::string_view help) {
    family = name;
    out += fmt::format("# HELP bulkhead_{0} {2}\n# TYPE bulkhead_{0} {1}\n", name, type, help);
  };
  const auto sample = [&](std::string_view rest) { out += fmt::format("bulkhead_{}{}\n", family, rest); };

  declare("connections", "gauge", "Open HTTP connections.");
  sample(fmt::format(" {}", connections));
  declare("users", "gauge", "Users that are placed on this replica.");
  sample(fmt::format(" {}", replica.users));
  declare("forwarded_total", "counter", "Attempts to pass a request to another replica.");
  sample(fmt::format(" {}", replica.forwarded));
  declare("state_writes_total", "counter", "Batches of users' records sent to be stored.");
  sample(fmt::format(" {}", replica.writes));
  declare("state_failures_total", "counter", "Batches and lease renewals that failed.");
  sample(fmt::format(" {}", replica.failures));
  declare("http_responses_total", "counter", "HTTP responses, by status.");
  for (const auto& [status, count] : responses) sample(fmt::format("{{status=\"{}\"}} {}", status, count));
  declare("refusals_total", "counter", "Requests that the HTTP front refused, by rule.");
  for (const auto& [rule, count] : refusals) sample(fmt::format("{{rule=\"{}\"}} {}", rule, count));
  declare("sandboxes", "gauge", "Running sandboxes.");
  for (const auto& [name, of] : servers) sample(fmt::format("{{server=\"{}\"}} {}", name, of.sandboxes));
  declare("launches_total", "counter", "Sandboxes started.");
  for (const auto& [name, of] : servers) sample(fmt::format("{{server=\"{}\"}} {}", name, of.launches));
  declare("request_seconds", "histogram", "Time from an MCP request to its answer.");
  for (const auto& [name, of] : servers) {
    for (size_t i = 0; i < kBucketSeconds.size(); ++i) {
      sample(
          fmt::format(R"(_bucket{{server="{}",le="{}"}} {})", name, kBucketSeconds[i], of.answers_within[i]));
    }
    sample(fmt::format(R"(_bucket{{server="{}",le="+Inf"}} {})", name, of.answers));
    sample(fmt::format("_sum{{server=\"{}\"}} {}", name, of.answer_seconds));
    sample(fmt::format("_count{{server=\"{}\"}} {}", name, of.answers));
  }
  return out;
}

}  // namespace bulkhead::serve
