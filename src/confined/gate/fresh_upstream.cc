#include "confined/gate/fresh_upstream.h"

#include <algorithm>

#include "confined/gate/listing.h"
#include "lib/base/hash.h"
#include "model/mcp/revisions.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::gate {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostSpares = 4;
constexpr size_t kMostAtWork = 16;
constexpr auto kStartPatience = 2min;
constexpr auto kInputPatience = 10min;
constexpr auto kTaskPatience = 1h;

// What ties a repeated call to the worker that asked for input.
std::string round_key(const std::string& call_fingerprint, json::Value state) {
  return call_fingerprint + state.text();
}

mcp::Message copy_of(const mcp::Message& message) { return own_message(std::string(message.bytes())); }

mcp::Message with_value(const mcp::Message& message, json::Value value, std::string json) {
  json::Splices splices;
  splices.replace(value, std::move(json));
  return own_message(splices.apply(message.root()));
}

}  // namespace

FreshUpstream::FreshUpstream(EventLoop& loop, MonitorLink& monitor, const policy::Entry& entry, Worker first,
                             Handlers handlers, IsPinned is_pinned)
    : loop_(loop),
      monitor_(monitor),
      entry_(entry),
      handlers_(std::move(handlers)),
      is_pinned_(std::move(is_pinned)),
      first_(loop, monitor, std::move(first), entry.limits.message, handlers_of_first()),
      relayed_prefix_(fmt::format("bulkhead-worker-{}-", to_hex(random_bytes(12)))) {}

// It lasts, so it must not answer for a call, which it has never seen.
Upstream::Handlers FreshUpstream::handlers_of_first() {
  Handlers handlers = handlers_;
  handlers.on_message = [this](mcp::Message message) {
    const std::string key = message.is_answer() ? mcp::id_key(message.id()) : "";
    const bool for_a_hand =
        find_hand([&](const Hand& hand) { return hand.open_requests.contains(key); }) != nullptr ||
        std::ranges::any_of(queued_calls_,
                            [&](const mcp::Message& call) { return mcp::id_key(call.id()) == key; });
    if (!for_a_hand) handlers_.on_message(std::move(message));
  };
  return handlers;
}

size_t FreshUpstream::backlog() const {
  size_t total = first_.backlog();
  for (const auto& hand : hands_) total += hand->process->backlog();
  return total;
}

void FreshUpstream::pause(bool paused) {
  first_.pause(paused);
  for (const auto& hand : hands_) hand->process->pause(paused);
}

void FreshUpstream::collect_events() {
  first_.collect_events();
  for (const auto& hand : std::vector(hands_)) hand->process->collect_events();
}

void FreshUpstream::close_input() {
  closing_ = true;
  // The session ends with the first worker, so that one stays until the calls are done.
  if (queued_calls_.empty() &&
      find_hand([](const Hand& hand) { return !hand.open_requests.empty(); }) == nullptr)
    first_.close_input();
}

FreshUpstream::Hand* FreshUpstream::find_hand(const std::function<bool(const Hand&)>& matches) const {
  const auto found = std::ranges::find_if(hands_, [&](const auto& hand) { return matches(*hand); });
  return found != hands_.end() ? found->get() : nullptr;
}

void FreshUpstream::send(const mcp::Message& message) {
  const std::string& method = message.method();
  if (message.is_answer()) return send_answer(message);
  if (method == "initialize") handshake_ = message.params().raw();
  if (method == "logging/setLevel") log_level_ = message.params().raw();
  if (method == "tools/list") {
    meta_ = mcp::meta_like(message);
    replenish_soon("");
  }
  if (method == "tools/call") return send_call(message);

  if (method == "notifications/cancelled") {
    const std::string key = mcp::id_key(message.params()["requestId"]);
    std::erase_if(queued_calls_, [&](const mcp::Message& call) { return mcp::id_key(call.id()) == key; });
    if (Hand* hand =
            find_hand([&](const Hand& candidate) { return candidate.open_requests.contains(key); })) {
      hand->open_requests.erase(key);
      return hand->task.empty() ? dismiss(*hand, "was cancelled") : hand->process->send(message);
    }
  }
  if (const std::string task = message.params()["taskId"].text(); !task.empty() && message.is_request()) {
    if (Hand* hand = find_hand([&](const Hand& candidate) { return candidate.task == task; })) {
      if (method == "tasks/result" || method == "tasks/cancel")
        hand->result_request = mcp::id_key(message.id());
      return hand_over(*hand, message);
    }
  }
  first_.send(message);
}

void FreshUpstream::send_answer(const mcp::Message& answer) {
  const std::string id = answer.id().text();
  if (!id.starts_with(relayed_prefix_)) return first_.send(answer);
  const auto relayed = relayed_.extract(id);
  if (!relayed) return;
  if (Hand* hand =
          find_hand([&](const Hand& candidate) { return candidate.number == relayed.mapped().hand; })) {
    hand->process->send(with_value(answer, answer.id(), relayed.mapped().id));
  }
}

void FreshUpstream::hand_over(Hand& hand, const mcp::Message& request) {
  hand.open_requests.emplace(mcp::id_key(request.id()), request.id().raw());
  hand.process->send(request);
}

void FreshUpstream::send_call(const mcp::Message& call) {
  const std::string fingerprint = mcp::fingerprint_of(call);
  if (mcp::continues_request(call)) {
    const std::string key = round_key(fingerprint, call.params()["requestState"]);
    if (Hand* hand = find_hand([&](const Hand& candidate) { return candidate.asked_for_input == key; })) {
      hand->asked_for_input.clear();
      hand->expiry.cancel();
      return hand_over(*hand, call);
    }
  }
  if (std::ranges::count(hands_, true, [](const auto& hand) { return hand->used; }) >=
      std::ptrdiff_t{kMostAtWork}) {
    // A worker that waits for input may never get it; one that waits for nothing else gives way.
    Hand* idle = find_hand([](const Hand& hand) { return !hand.asked_for_input.empty(); });
    queued_calls_.push_back(copy_of(call));
    if (idle != nullptr) dismiss(*idle, "gave way to another call");
    return;
  }

  const std::string tool = call.params()["name"].text();
  const policy::Narrowing grants = policy::rule_for_tool(entry_, tool).narrowing;
  meta_ = mcp::meta_like(call);
  Hand* spare = find_hand([&](const Hand& hand) { return !hand.used && hand.grants == grants; });
  const Result<Hand*> started = spare != nullptr ? spare : start_hand(tool);
  if (!started)
    return fail_request(std::string(call.id().raw()), "could not start: " + started.error().message);
  Hand& hand = **started;
  hand.used = true;
  hand.call_fingerprint = fingerprint;
  hand.open_requests.emplace(mcp::id_key(call.id()), call.id().raw());
  hand.unsent_call = copy_of(call);
  if (hand.tools) start_call(hand);
  replenish_soon(tool);
}

void FreshUpstream::start_call(Hand& hand) {
  const mcp::Message call = *std::exchange(hand.unsent_call, std::nullopt);
  const auto listed = hand.tools->find(call.params()["name"].text());
  if (listed == hand.tools->end()) return dismiss(hand, "does not list this tool");
  if (!is_pinned_(json::Document::parse(listed->second).value().root())) {
    return dismiss(hand, fmt::format("lists this tool differently from its pin; see `bulkhead approve {}`",
                                     entry_.name));
  }
  hand.process->send(call);
}

Result<FreshUpstream::Hand*> FreshUpstream::start_hand(const std::string& tool) {
  Worker worker = TRY(monitor_.start_worker(tool));
  const auto owned = std::make_shared<Hand>();
  Hand* hand = owned.get();
  hand->number = worker.number;
  if (!tool.empty()) hand->grants = policy::rule_for_tool(entry_, tool).narrowing;
  Handlers handlers = handlers_;
  handlers.on_message = [this, hand](mcp::Message message) { take_from(*hand, std::move(message)); };
  handlers.on_end = [this, hand](const std::string& how) { dismiss(*hand, how); };
  hand->process = std::make_unique<ProcessUpstream>(loop_, monitor_, std::move(worker), entry_.limits.message,
                                                    std::move(handlers));
  hand->own = std::make_unique<OwnRequests>(
      loop_, [hand](const mcp::Message& message) { hand->process->send(message); });
  hands_.push_back(owned);

  if (handshake_.empty() || meta_.contains(mcp::kRevisionMeta)) {
    list_tools(*hand);
    return hand;
  }
  hand->own->request(
      "initialize", handshake_, kStartPatience, [this, hand](const Result<mcp::Message>& answer) {
        if (!answer) return dismiss(*hand, "failed its handshake: " + answer.error().message);
        hand->process->send(own_message(mcp::make_notification("notifications/initialized", "")));
        if (!log_level_.empty())
          hand->own->request("logging/setLevel", log_level_, kStartPatience,
                             [](const Result<mcp::Message>&) {});
        list_tools(*hand);
      });
  return hand;
}

void FreshUpstream::list_tools(Hand& hand) {
  fetch_listing(*hand.own, "tools", meta_, [this, &hand](const Result<Listing>& listing) {
    if (!listing) return dismiss(hand, "did not list its tools: " + listing.error().message);
    hand.tools.emplace();
    for (const json::Value tool : listing->definitions) hand.tools->emplace(tool["name"].text(), tool.raw());
    if (hand.unsent_call) start_call(hand);
  });
}

void FreshUpstream::replenish_soon(const std::string& tool) {
  // Starting a sandbox holds up the gate for some milliseconds: let a quick call finish first.
  spares_wanted_.insert(tool);
  if (replenish_.pending()) return;
  replenish_ = Timer(loop_, 25ms, [this] {
    const auto is_spare = [](const Hand& hand) { return !hand.used; };
    for (const auto& wanted : std::exchange(spares_wanted_, {})) {
      const auto grants =
          wanted.empty() ? policy::Narrowing{} : policy::rule_for_tool(entry_, wanted).narrowing;
      if (closing_ ||
          find_hand([&](const Hand& hand) { return is_spare(hand) && hand.grants == grants; }) != nullptr)
        continue;
      if (std::ranges::count(hands_, false, [](const auto& hand) { return hand->used; }) >=
          std::ptrdiff_t{kMostSpares}) {
        dismiss(*find_hand(is_spare), "was one spare too many");
      }
      std::ignore = start_hand(wanted);  // The call that needs it will try again, and report.
    }
  });
}

void FreshUpstream::take_from(Hand& hand, mcp::Message message) {
  if (find_hand([&](const Hand& candidate) { return &candidate == &hand; }) == nullptr) return;
  if (message.is_answer()) {
    if (!hand.own->take(message)) take_answer_from(hand, std::move(message));
    return;
  }
  if (message.is_request()) {
    // Every worker numbers its requests from the start.
    const std::string id = relayed_prefix_ + std::to_string(++relayed_count_);
    relayed_.emplace(id, Relayed{hand.number, std::string(message.id().raw())});
    return handlers_.on_message(with_value(message, message.id(), json_quote(id)));
  }
  if (message.method() == "notifications/cancelled") {
    const json::Value cancelled = message.params()["requestId"];
    const auto relayed = std::ranges::find_if(relayed_, [&](const auto& entry) {
      return entry.second.hand == hand.number && entry.second.id == cancelled.raw();
    });
    if (relayed != relayed_.end())
      handlers_.on_message(with_value(message, cancelled, json_quote(relayed_.extract(relayed).key())));
    return;
  }
  // What a worker does to its own lists ends with it.
  if (hand.used && !message.method().ends_with("/list_changed")) handlers_.on_message(std::move(message));
}

void FreshUpstream::take_answer_from(Hand& hand, mcp::Message answer) {
  const std::string key = mcp::id_key(answer.id());
  if (hand.unsent_call || !hand.open_requests.contains(key)) return;
  const json::Value result = answer.result();
  const std::string new_task = hand.task.empty() ? mcp::new_task_id(result).text() : "";
  if (!new_task.empty() && find_hand([&](const Hand& other) { return other.task == new_task; }) != nullptr) {
    return dismiss(hand, "gave its task the id of another worker's task");
  }
  hand.open_requests.erase(key);

  const auto wait = [&](Clock::duration patience) {
    hand.expiry = Timer(loop_, patience, [this, &hand] { dismiss(hand, "was kept waiting too long"); });
  };
  bool finished = false;
  if (!hand.task.empty()) {
    finished = key == hand.result_request || result["result"] || result["error"] ||
               result["status"].equals("cancelled");
  } else if (!new_task.empty()) {
    hand.task = new_task;
    wait(kTaskPatience);
  } else if (mcp::requires_input(result)) {
    hand.asked_for_input = round_key(hand.call_fingerprint, result["requestState"]);
    wait(kInputPatience);
  } else {
    finished = true;
  }
  hand.process->collect_events();
  if (finished) dismiss(hand, "has ended with its task");
  handlers_.on_message(std::move(answer));
}

void FreshUpstream::dismiss(Hand& hand, const std::string& why) {
  const auto found = std::ranges::find(hands_, &hand, &std::shared_ptr<Hand>::get);
  if (found == hands_.end()) return;
  for (const auto& [key, id] : std::exchange(hand.open_requests, {})) fail_request(id, why);
  hand.unsent_call.reset();
  Strings abandoned;
  std::erase_if(relayed_, [&](const auto& entry) {
    if (entry.second.hand == hand.number) abandoned.push_back(entry.first);
    return entry.second.hand == hand.number;
  });
  // The chore keeps the hand alive until we are out of its handlers.
  soon([this, kept = *found, abandoned] {
    for (const auto& id : abandoned)
      handlers_.on_message(make_cancellation(json_quote(id), "its worker has ended"));
    for (const mcp::Message& call : std::exchange(queued_calls_, {})) send_call(call);
    if (closing_) close_input();
  });
  hands_.erase(found);
}

void FreshUpstream::fail_request(const std::string& id, const std::string& why) {
  const std::string reason =
      fmt::format("bulkhead: the fresh worker of {} for this call {}", entry_.name, why);
  soon([this, id, reason] {
    handlers_.on_message(own_message(mcp::make_error(id, mcp::error_code::kInternal, reason)));
  });
}

void FreshUpstream::soon(std::function<void()> chore) {
  chores_.push_back(std::move(chore));
  chores_timer_ = Timer(loop_, 0s, [this] {
    for (const auto& due : std::exchange(chores_, {})) due();
  });
}

}  // namespace bulkhead::gate
