#include "host/telemetry/exporter_link.h"

#include <fcntl.h>

#include <chrono>

#include "confined/telemetry/telemetry_process.h"
#include "host/journal/machine_names.h"
#include "lib/base/hash.h"
#include "lib/base/paths.h"
#include "lib/sandbox/spawn_confined.h"

namespace bulkhead::telemetry {
namespace {

// The exporter gives up on a collector sooner, but a name's look-up has no deadline.
constexpr auto kLongestAttempt = std::chrono::seconds(60);

Result<net::Settings> network_for(const journal::SpoolerOrder& order, const Environment& environment) {
  const policy::ExportSettings& settings = order.settings;
  net::Overrides overrides;
  if (!settings.proxy.empty())
    overrides = {{"HTTPS_PROXY", settings.proxy}, {"HTTP_PROXY", settings.proxy}, {"NO_PROXY", ""}};
  net::Settings network = TRY(net::read_settings(environment, overrides));
  if (settings.ca_file.empty()) return network;
  network.ca = {.files = {expand_home(settings.ca_file, order.home)}};
  TRY(open_file(network.ca.files.front(), O_RDONLY));
  return network;
}

}  // namespace

Result<> ExporterLink::start() {
  const policy::ExportSettings& settings = order_.settings;
  const std::string host = journal::host_name();
  ExporterSetup setup{
      .endpoint = settings.endpoint,
      .version = version_,
      .resource = {{"service.name", "bulkhead"},
                   {"service.version", version_},
                   {"service.instance.id", to_hex(sha256(host + '\n' + order_.state)).substr(0, 32)},
                   {"host.name", host},
                   {"process.owner", journal::account_name()},
                   {"os.type", "linux"}},
      .resource_variable = std::string(environment_.get("OTEL_RESOURCE_ATTRIBUTES")),
      .chosen_resource = settings.resource};
  const auto prepare = [&]() -> Result<Strings> {
    setup.network = TRY(network_for(order_, environment_));
    if (settings.headers_from.starts_with("env:")) {
      const std::string name = settings.headers_from.substr(4);
      setup.headers = environment_.get(name);
      if (setup.headers.empty()) return fail("the variable {} is not set where bulkhead is started", name);
    }
    return setup.network.ca.paths();
  };
  auto ends = TRY(ipc::Channel::make_pair());
  TRY(ends.first.limit_stalls(kLongestAttempt));
  const auto run = [&] { return run_exporter(std::move(setup), ends.second) ? 0 : 1; };
  process_ = TRY(sandbox::spawn_confined(sandbox::Role::exporter, {.keep = {ends.second.fd()}},
                                         {.prepare = prepare, .run = run, .resolver = &setup.resolver}));
  channel_ = std::move(ends.first);
  return {};
}

Result<> ExporterLink::tell(const journal::ExportOrder& order) {
  if (!process_) TRY(start());
  const Result<> sent = channel_.send<journal::ExportOrder>(order);
  if (!sent) process_ = {};
  return sent;
}

// The file is opened each time, since a token in it may have been renewed.
Result<journal::Delivery> ExporterLink::exchange(journal::SendSignal signal) {
  if (const std::string& from = order_.settings.headers_from; from.starts_with("file:"))
    signal.headers = TRY(open_file(expand_home(from.substr(5), order_.home), O_RDONLY | O_NONBLOCK));
  TRY(tell(std::move(signal)));
  channel_.set_deadline(std::chrono::steady_clock::now() + kLongestAttempt);
  auto delivery = channel_.receive<journal::Delivery>();
  if (delivery) return delivery;
  process_ = {};
  return journal::Delivery{.handover = journal::Handover::try_later,
                           .trouble = "the exporter gave no answer"};
}

journal::Delivery ExporterLink::send(journal::SendSignal signal) {
  const auto delivery = exchange(std::move(signal));
  if (delivery) return *delivery;
  return {.handover = journal::Handover::not_admitted, .trouble = visible(delivery.error().message)};
}

}  // namespace bulkhead::telemetry
