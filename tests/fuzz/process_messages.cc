// Messages between bulkhead's own processes. Whatever decodes must be exactly what encode() would have sent.
#include <fcntl.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "lib/ipc/wire.h"
#include "lib/sandbox/contain.h"
#include "model/accounts/account_messages.h"
#include "model/agent/doors.h"
#include "model/agent/git_requests.h"
#include "model/agent/notice_requests.h"
#include "model/agent_clients/settings_tree.h"
#include "model/broker/broker_messages.h"
#include "model/egress/egress_orders.h"
#include "model/egress/login_messages.h"
#include "model/hook/hook_report.h"
#include "model/journal/export_messages.h"
#include "model/journal/handout.h"
#include "model/manifests/manifest_records.h"
#include "model/messages/console_messages.h"
#include "model/messages/drift_messages.h"
#include "model/messages/greeting.h"
#include "model/messages/log_messages.h"
#include "model/messages/monitor_messages.h"
#include "model/messages/record_messages.h"
#include "model/messages/serve_messages.h"
#include "model/messages/tool_scan_messages.h"
#include "model/oauth/fetch_messages.h"
#include "model/pins/canonical.h"
#include "model/probe/probe_messages.h"
#include "model/remote/keeper_messages.h"
#include "model/terminal/screen_messages.h"

namespace {

using namespace bulkhead;

// What a receiver goes on to do with a message's text, besides acting on it.
template <typename T>
void use(const T& /*message*/) {}

void use(const Event& event) {
  if (describe(event).find_first_of("\x1b\r\n") != std::string::npos) std::abort();
}

void use(const messages::Request& request) {
  const auto* review = std::get_if<messages::Review>(&request);
  if (review == nullptr) return;
  for (const messages::ListedDefinition& definition : review->definitions) {
    // The lock must open again, whatever a gate has had pinned.
    if (!parse_json(to_pretty_json(definition.pinned))) std::abort();
    trust::outline(definition.pinned);
    for (const Event& finding : definition.findings) use(finding);
  }
}

template <typename T>
void receive(std::string_view bytes, size_t descriptor_count) {
  std::vector<Fd> descriptors;
  while (descriptors.size() < descriptor_count) descriptors.emplace_back(::open("/dev/null", O_RDONLY));
  const Result<T> message = ipc::decode<T>(bytes, std::move(descriptors));
  if (!message) return;
  use(*message);
  const ipc::Encoded again = ipc::encode<T>(*message);
  if (again.descriptors.size() != descriptor_count) std::abort();
  // An Error's text is escaped on arrival, so only a message that can hold none comes out the same.
  if constexpr (!ipc::wire::kIs<T, std::expected>) {
    if (again.bytes != bytes) std::abort();
  }
}

template <typename... Messages>
constexpr std::array kReceiversOf = {&receive<Messages>...};

constexpr auto kReceivers = kReceiversOf<
    messages::Request, messages::News, Event, messages::Worker, messages::Review::Reply, messages::FileNews,
    messages::WriteQuestion, Result<>, journal::FileRequest, sandbox::HandedOut, messages::FrontRequest,
    accounts::AccountRequest, messages::RecordBatch, messages::ConsoleRequest, messages::LogRequest,
    messages::TakeRecords::Reply, messages::DriftReport, messages::ToolListScan, messages::Greeting,
    evidence::CodeFacts, manifests::ParseRequest, manifests::Names, manifests::PackageJson,
    manifests::NpmPrograms, manifests::NpmLock, manifests::NpmDates, manifests::Registry,
    manifests::Requirements, manifests::GitConfig, manifests::GitSettings, manifests::Npmrc,
    manifests::ScriptNeeds, auth::SpawnRequest, auth::FetchRequest, auth::FetchAnswer,
    auth::AuthorizationResponse, auth::RedirectVerdict, remote::BridgeHello, remote::BridgeTarget,
    remote::TokenQuestion, remote::Access, probe::ProberRequest, probe::NetworkReport, egress::Order,
    PolicySnapshot, broker::Report, broker::Request, agent::RunServer, terminal::Written, terminal::Filtered,
    agent::GitRequest, agent::OpenPage, agent::NoticeRequest, Result<hook::Report>, egress::LoginRequest,
    Result<agent_clients::PlainValues>, journal::ExportOrder, journal::Delivery>;

}  // namespace

// The first byte picks the type, and the second says how many descriptors come along.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  kReceivers.at(data[0] % kReceivers.size())({reinterpret_cast<const char*>(data) + 2, size - 2},
                                             data[1] % 5);
  return 0;
}
