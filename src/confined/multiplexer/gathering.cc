// The multiplexer's greetings and listings: the requests that every server answers a part of.
#include <algorithm>
#include <utility>

#include "confined/multiplexer/multiplexer.h"
#include "lib/base/hash.h"
#include "model/mcp/page_walk.h"

namespace bulkhead::multiplexer {
namespace {

using namespace std::chrono_literals;

// Many clients read only a list's first page, so a server's pages are joined, up to these bounds.
constexpr size_t kMostJoinedPages = 100;
constexpr size_t kMostJoinedBytes = 4 << 20;
constexpr size_t kLongestReason = 4096;

constexpr auto kPauseAfterFailure = 3s;  // A client that connects sends several listings at once.
constexpr auto kLongestLateness = 10min;
constexpr auto kLifeOfList = 1min;
constexpr auto kLifeOfLateList = 1h;

// Empty for what is no listing.
std::string_view capability_of(mcp::MethodInfo listing) {
  return listing == mcp::Method::resources_templates_list ? "resources" : mcp::list_member(listing);
}

bool is_status_call(const mcp::Message& request) { return request.is(mcp::Method::tools_call); }

// The endpoint's cursor holds that of each server whose list goes on.
std::optional<json::Document> read_cursor(json::Value cursor) {
  auto document = json::Document::parse(from_base64(cursor.text()).value_or(""));
  if (!document || !document->root().is_object()) return std::nullopt;
  return *std::move(document);
}

std::string reason_in(const mcp::Message& answer) {
  const json::Value error = answer.error();
  std::string reason = error["message"].text();
  // A server that needs a login may name the page in an elicitation.
  for (const json::Value asked : error["data"]["elicitations"]) {
    const std::string url = asked["url"].text();
    if (!reason.contains(url)) reason += fmt::format("\n{} {}", asked["message"].text(), url);
  }
  if (reason.empty()) return "it gave no reason";
  return reason.size() > kLongestReason ? visible(reason, kLongestReason) : reason;
}

}  // namespace

void Multiplexer::gather(const mcp::Message& request, mcp::MethodInfo method, const Caller& caller) {
  const json::Value cursor = request.params()["cursor"];
  const bool goes_on = !mcp::list_member(request.method_info()).empty() && !cursor.text().empty();
  const auto cursors = read_cursor(cursor);
  auto copy = mcp::Message::parse(std::string(request.bytes()));
  if (!copy || (goes_on && !cursors)) {
    return to_client("", mcp::make_error(request.id().raw(), mcp::error_code::kInvalidParams,
                                         "the cursor is not one that /mcp gave out"));
  }
  const int64_t id = request.id().integer().value_or(0);
  Gathering& gathering =
      gatherings_.insert_or_assign(id, Gathering{*std::move(copy), method, caller, {}, now_}).first->second;
  for (const std::string& server : caller.servers) {
    Part part{.report = {server}, .is_from_start = !goes_on};
    if (goes_on && !cursors->root()[server].is_string()) continue;
    if (goes_on) part.cursor = cursors->root()[server].raw();
    if (!settle_without_asking(gathering, part)) ask(id, gathering, part);
    gathering.parts.push_back(std::move(part));
  }
  answer_when_ready(id);
}

bool Multiplexer::settle_without_asking(const Gathering& gathering, Part& part) {
  const std::string& server = part.report.server;
  const Member& member = members_[server];
  const mcp::MethodInfo method = gathering.method;
  if (method == mcp::Method::initialize) return false;
  const std::string capability(capability_of(method));
  const bool is_running = gathering.caller.running.contains(server);
  if (method == mcp::Method::tasks_list) return !is_running;
  if (is_running && !capability.empty() && member.capabilities && !member.capabilities->contains(capability))
    return true;
  if (!capability.empty() && method != mcp::Method::tools_list &&
      !gathering.caller.may_see(server, method, ""))
    return true;

  const bool may_reuse = !is_status_call(gathering.request) && part.is_from_start;
  if (may_reuse && !member.failure.empty() && now_ - member.failed_at < kPauseAfterFailure) {
    part.report = {server, Report::State::failed, member.failure};
    return true;
  }
  // With more entries than sandboxes, one listing would otherwise stop those that the last had started.
  const auto list = member.lists.find(method.id);
  if (may_reuse && !is_running && list != member.lists.end()) {
    part.items = list->second.items;
    return true;
  }
  // A server that is still on an earlier listing of the same kind is not given another.
  const auto is_its = [&](const Part& other) { return other.asked != 0 && other.report.server == server; };
  const bool is_late = std::ranges::any_of(gatherings_, [&](const auto& one) {
    return one.second.is_answered && one.second.method == method.id &&
           std::ranges::any_of(one.second.parts, is_its);
  });
  if (is_late) part.report.state = Report::State::late;
  return is_late;
}

void Multiplexer::ask(int64_t id, Gathering& gathering, Part& part) {
  const json::Value params = gathering.request.params();
  const json::Value meta = params["_meta"];
  json::Splices splices;
  splices.remove(meta, meta[mcp::meta_key::kProgressToken]);
  splices.remove(meta, meta[mcp::meta_key::kRelatedTask]);
  std::string own_params;
  if (gathering.method == mcp::Method::initialize) {
    remove_client_tasks(params, splices);
    own_params = splices.apply(params);
  } else {
    mcp::Members members;
    if (meta.is_object()) members.emplace_back("_meta", splices.apply(meta));
    if (!part.cursor.empty()) members.emplace_back("cursor", part.cursor);
    own_params = mcp::make_object(members);
  }
  part.asked = next_id_();
  part.report.state = Report::State::late;
  own_requests_[part.asked] = id;
  Member& member = members_[part.report.server];
  if (member.unanswered++ == 0) member.silent_since = now_;
  actions_.push_back({Action::Kind::request, part.report.server,
                      mcp::make_request(std::to_string(part.asked), gathering.method.id, own_params),
                      part.asked, gathering.method});
}

void Multiplexer::stop_asking(Part& part) {
  if (part.asked == 0) return;
  --members_[part.report.server].unanswered;
  own_requests_.erase(part.asked);
  actions_.push_back({Action::Kind::cancel, part.report.server, "", std::exchange(part.asked, 0)});
}

void Multiplexer::on_part(int64_t id, const mcp::Message& answer) {
  Gathering& gathering = gatherings_.at(id);
  const auto part = std::ranges::find(gathering.parts, answer.id().integer().value_or(0), &Part::asked);
  if (part == gathering.parts.end()) return;
  Member& member = members_[part->report.server];
  --member.unanswered;
  member.silent_since = now_;
  part->asked = 0;
  part->report.state = Report::State::answered;
  const json::Value result = answer.result();
  if (!result) {
    take_failure(gathering, *part, answer);
  } else if (gathering.method.has(mcp::Trait::opens_session)) {
    part->report.instructions = result["instructions"].text();
    member.capabilities.emplace();
    for (const char* name : {"tools", "prompts", "resources", "logging"}) {
      if (result["capabilities"][name]) member.capabilities->insert(name);
    }
    note_success(part->report.server);
  } else if (take_page(gathering, *part, result)) {
    ask(id, gathering, *part);
  } else {
    keep_list(gathering, *part);
    if (gathering.method == mcp::Method::tools_list) note_success(part->report.server);
  }
  answer_when_ready(id);
}

// Returns whether to ask for the next page now.
bool Multiplexer::take_page(const Gathering& gathering, Part& part, json::Value result) {
  const json::Value list = result[mcp::list_member(gathering.method)];
  for (const json::Value item : list.is_array() ? list : json::Value()) {
    if (!item.is_object()) continue;
    part.items.push_back(
        {item["name"].text(), renaming_.item_to_client(part.report.server, gathering.method, item)});
    part.bytes += part.items.back().json.size();
  }
  const json::Value next = result["nextCursor"];
  part.cursor = next.text().empty() ? "" : next.raw();
  return !part.cursor.empty() && ++part.pages < kMostJoinedPages && part.bytes < kMostJoinedBytes;
}

void Multiplexer::take_failure(const Gathering& gathering, Part& part, const mcp::Message& answer) {
  part.cursor.clear();
  const bool is_greeting = gathering.method.has(mcp::Trait::opens_session);
  if (!is_greeting && answer.error()["code"].integer() == mcp::error_code::kUnknownMethod)
    return keep_list(gathering, part);
  part.report.state = Report::State::failed;
  part.report.reason = reason_in(answer);
  if (!is_greeting && gathering.method != mcp::Method::tools_list) return;
  Member& member = members_[part.report.server];
  member.failure = part.report.reason;
  member.failed_at = now_;
  member.lists.clear();
}

// A list that came too late is news to the client, unless it got the same from the list before.
void Multiplexer::keep_list(const Gathering& gathering, const Part& part) {
  if (!part.is_from_start || gathering.method == mcp::Method::tasks_list) return;
  List& list = members_[part.report.server].lists[gathering.method.id];
  const bool is_news = gathering.is_answered && list.items != part.items;
  list = {part.items, now_ + (gathering.is_answered ? Seconds(kLifeOfLateList) : Seconds(kLifeOfList))};
  if (!part.cursor.empty()) members_[part.report.server].lists.erase(gathering.method.id);
  for (const mcp::ListKind& kind : mcp::kListKinds) {
    if (is_news && part.cursor.empty() && kind.capability == capability_of(gathering.method))
      announce_change(part.report.server, kind);
  }
}

// The patience is a server's, and not a request's: one that hangs holds up a client's first requests once.
void Multiplexer::answer_when_ready(int64_t id) {
  Gathering& gathering = gatherings_.at(id);
  const bool is_greeting = gathering.method.has(mcp::Trait::opens_session);
  const Seconds patience = is_greeting ? (options_.patience / 2) + 1s : options_.patience;
  const auto is_awaited = [&](const Part& part) {
    return part.asked != 0 && now_ - members_[part.report.server].silent_since < patience;
  };
  if (!gathering.is_answered &&
      (now_ - gathering.since >= patience || std::ranges::none_of(gathering.parts, is_awaited)))
    answer(gathering);
  if (gathering.is_answered &&
      std::ranges::all_of(gathering.parts, [](const Part& part) { return part.asked == 0; }))
    gatherings_.erase(id);
}

void Multiplexer::answer(Gathering& gathering) {
  gathering.is_answered = true;
  const mcp::Message& request = gathering.request;
  std::vector<Report> reports;
  for (Part& part : gathering.parts) {
    if (part.report.state == Report::State::late)
      part.report.reason = "it has not answered yet; it may be starting, or waiting for a sandbox";
    reports.push_back(part.report);
  }
  mcp::Members members;
  if (request.has(mcp::Trait::opens_session)) {
    members = greeting_members(request, options_.era, renaming_.names(), reports);
  } else if (is_status_call(request)) {
    members = status_members(reports);
  } else {
    members = list_members(gathering, reports);
  }
  to_client("", make_own_result(request, options_.era, std::move(members), reports));
}

mcp::Members Multiplexer::list_members(Gathering& gathering, std::vector<Report>& reports) {
  const mcp::MethodInfo method = gathering.method;
  Strings items;
  mcp::Members cursors;
  for (size_t index = 0; index < gathering.parts.size(); ++index) {
    Part& part = gathering.parts[index];
    Report& report = reports[index];
    Member& member = members_[report.server];
    const std::vector<Item>* shown = &part.items;
    if (report.state == Report::State::late) {
      const auto earlier = member.lists.find(method.id);
      if (part.is_from_start && earlier != member.lists.end()) {
        shown = &earlier->second.items;
        report.state = Report::State::answered;
      } else if (!part.cursor.empty()) {
        stop_asking(part);  // The client can ask for the rest.
        if (part.pages > 0) report.state = Report::State::answered;
      }
    }
    if (shown == &part.items && part.pages > 0 && !part.cursor.empty())
      cursors.emplace_back(part.report.server, part.cursor);
    for (const Item& item : *shown) {
      if (gathering.caller.may_see(report.server, method, item.name)) items.push_back(item.json);
    }
    if (report.state == Report::State::answered) continue;
    member.was_left_out |= report.state == Report::State::failed && !member.failure.empty();
    if (!wants_warnings_) continue;
    const std::string warning =
        fmt::format("{} is left out of {}: {}", report.server, gathering.request.method(), report.reason);
    to_client(report.server, mcp::make_notification(mcp::Method::log_message,
                                                    mcp::make_object({{"level", json_quote("warning")},
                                                                      {"logger", json_quote("bulkhead")},
                                                                      {"data", json_quote(warning)}})));
  }
  const bool is_first_page = gathering.request.params()["cursor"].text().empty();
  if (const auto status = status_tool(reports); status && is_first_page && method == mcp::Method::tools_list)
    items.push_back(*status);
  mcp::Members members = {{mcp::list_member(method), fmt::format("[{}]", join(items, ","))}};
  if (!cursors.empty())
    members.emplace_back("nextCursor", json_quote(to_base64url(mcp::make_object(cursors))));
  return members;
}

Actions Multiplexer::advance(std::chrono::seconds elapsed) {
  now_ += elapsed;
  for (auto& [server, member] : members_)
    std::erase_if(member.lists, [&](const auto& one) { return one.second.expires <= now_; });
  for (auto next = gatherings_.begin(); next != gatherings_.end();) {
    auto& [id, gathering] = *next++;
    // A greeting cannot be cancelled. It fails when its sandbox is stopped.
    if (now_ - gathering.since >= kLongestLateness && gathering.method != mcp::Method::initialize) {
      for (Part& part : gathering.parts) stop_asking(part);
    }
    answer_when_ready(id);
  }
  return std::exchange(actions_, {});
}

}  // namespace bulkhead::multiplexer
