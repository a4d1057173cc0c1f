#include "confined/gate/fresh_upstream.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "confined/gate/listing.h"
#include "confined/gate/own_messages.h"
#include "lib/base/hash.h"
#include "model/mcp/revisions.h"
#include "model/policy/tool_rules.h"

namespace bulkhead::gate {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostSpares = 4;
constexpr size_t kMostBusyWorkers = 16;

constexpr auto kInputTimeout = 10min;
constexpr auto kTaskTimeout = 1h;

// The key that routes a repeated call to the worker that asked for input.
std::string round_key(const std::string& call_fingerprint, json::Value state) {
  return call_fingerprint + state.text();
}

}  // namespace

FreshUpstream::FreshUpstream(EventLoop& loop, MonitorLink& monitor, const policy::Entry& entry, Worker first,
                             Handlers handlers, IsPinned is_pinned)
    : loop_(loop),
      scheduler_(loop),
      monitor_(monitor),
      entry_(entry),
      handlers_(std::move(handlers)),
      is_pinned_(std::move(is_pinned)),
      first_(loop, monitor, std::move(first), entry.limits.message, handlers_of_first()),
      relayed_prefix_(fmt::format("bulkhead-worker-{}-", to_hex(random_bytes(12)))) {}

// The first worker outlives every call and is sent none. If it could answer one, it could carry state from
// one call to the next, so its answers to calls are dropped.
Upstream::Handlers FreshUpstream::handlers_of_first() {
  Handlers handlers = handlers_;
  handlers.on_message = [this](mcp::Message message) {
    const std::string key = message.is_answer() ? mcp::id_key(message.id()) : "";
    const bool for_a_call_worker =
        find_worker([&](const CallWorker& worker) { return worker.open_requests.contains(key); }) !=
            nullptr ||
        std::ranges::any_of(queued_calls_,
                            [&](const mcp::Message& call) { return mcp::id_key(call.id()) == key; });
    if (!for_a_call_worker) handlers_.on_message(std::move(message));
  };
  return handlers;
}

size_t FreshUpstream::backlog() const {
  size_t total = first_.backlog();
  for (const auto& worker : workers_) total += worker->process->backlog();
  return total;
}

void FreshUpstream::pause(bool paused) {
  first_.pause(paused);
  for (const auto& worker : workers_) worker->process->pause(paused);
}

void FreshUpstream::collect_events() {
  first_.collect_events();
  for (const auto& worker : std::vector(workers_)) worker->process->collect_events();
}

void FreshUpstream::close_input() {
  closing_ = true;
  // The session ends with the first worker, so that one stays until the calls are done.
  if (queued_calls_.empty() &&
      find_worker([](const CallWorker& worker) { return !worker.open_requests.empty(); }) == nullptr)
    first_.close_input();
}

FreshUpstream::CallWorker* FreshUpstream::find_worker(
    const std::function<bool(const CallWorker&)>& matches) const {
  const auto found = std::ranges::find_if(workers_, [&](const auto& worker) { return matches(*worker); });
  return found != workers_.end() ? found->get() : nullptr;
}

void FreshUpstream::send(const mcp::Message& message) {
  const mcp::MethodInfo method = message.method_info();
  if (message.is_answer()) return send_answer(message);
  greeting_.note(message);
  if (method == mcp::Method::tools_list) {
    meta_ = mcp::meta_like(message);
    replenish_soon("");
  }
  if (method == mcp::Method::tools_call) return send_call(message);

  if (method == mcp::Method::cancelled) {
    const std::string key = mcp::id_key(message.params()["requestId"]);
    std::erase_if(queued_calls_, [&](const mcp::Message& call) { return mcp::id_key(call.id()) == key; });
    if (CallWorker* worker =
            find_worker([&](const CallWorker& candidate) { return candidate.open_requests.contains(key); })) {
      worker->open_requests.erase(key);
      return worker->task.empty() ? end_worker(*worker, "was cancelled") : worker->process->send(message);
    }
  }
  if (const std::string task = message.params()["taskId"].text(); !task.empty() && message.is_request()) {
    if (CallWorker* worker =
            find_worker([&](const CallWorker& candidate) { return candidate.task == task; })) {
      if (method == mcp::Method::tasks_result || method == mcp::Method::tasks_cancel)
        worker->result_request = mcp::id_key(message.id());
      return send_request(*worker, message);
    }
  }
  first_.send(message);
}

void FreshUpstream::send_answer(const mcp::Message& answer) {
  const std::string id = answer.id().text();
  if (!id.starts_with(relayed_prefix_)) return first_.send(answer);
  const auto relayed = relayed_.extract(id);
  if (!relayed) return;
  if (CallWorker* worker = find_worker(
          [&](const CallWorker& candidate) { return candidate.number == relayed.mapped().worker; })) {
    worker->process->send(with_value(answer, answer.id(), relayed.mapped().id));
  }
}

void FreshUpstream::send_request(CallWorker& worker, const mcp::Message& request) {
  worker.open_requests.emplace(mcp::id_key(request.id()), request.id().raw());
  worker.process->send(request);
}

void FreshUpstream::send_call(const mcp::Message& call) {
  const std::string fingerprint = mcp::fingerprint_of(call);
  if (mcp::continues_request(call)) {
    const std::string key = round_key(fingerprint, call.params()["requestState"]);
    if (CallWorker* worker =
            find_worker([&](const CallWorker& candidate) { return candidate.asked_for_input == key; })) {
      worker->asked_for_input.clear();
      worker->expiry.cancel();
      return send_request(*worker, call);
    }
  }
  if (std::ranges::count(workers_, true, [](const auto& worker) { return worker->used; }) >=
      std::ptrdiff_t{kMostBusyWorkers}) {
    // All are busy, so the call is queued. A worker that waits for the client's input may never get it, and
    // is ended to make room.
    CallWorker* idle = find_worker([](const CallWorker& worker) { return !worker.asked_for_input.empty(); });
    queued_calls_.push_back(copy_of(call));
    if (idle != nullptr) end_worker(*idle, "gave way to another call");
    return;
  }

  const std::string tool = call.params()["name"].text();
  const policy::Narrowing grants = policy::rule_for_tool(entry_, tool).narrowing;
  meta_ = mcp::meta_like(call);
  CallWorker* spare =
      find_worker([&](const CallWorker& worker) { return !worker.used && worker.grants == grants; });
  const Result<CallWorker*> started = spare != nullptr ? spare : start_worker(tool);
  if (!started)
    return fail_request(std::string(call.id().raw()), "could not start: " + started.error().message);
  CallWorker& worker = **started;
  worker.used = true;
  worker.call_fingerprint = fingerprint;
  worker.open_requests.emplace(mcp::id_key(call.id()), call.id().raw());
  worker.unsent_call = copy_of(call);
  if (worker.tools) start_call(worker);
  replenish_soon(tool);
}

void FreshUpstream::start_call(CallWorker& worker) {
  const mcp::Message call = *std::exchange(worker.unsent_call, std::nullopt);
  const auto listed = worker.tools->find(call.params()["name"].text());
  if (listed == worker.tools->end()) return end_worker(worker, "does not list this tool");
  if (!is_pinned_(json::Document::parse(listed->second).value().root())) {
    return end_worker(
        worker,
        fmt::format("lists this tool differently from its pin; see `bulkhead approve {}`", entry_.name));
  }
  worker.process->send(call);
}

Result<FreshUpstream::CallWorker*> FreshUpstream::start_worker(const std::string& tool) {
  Worker started = TRY(monitor_.start_worker(tool));
  const auto owned = std::make_shared<CallWorker>();
  CallWorker* worker = owned.get();
  worker->number = started.number;
  if (!tool.empty()) worker->grants = policy::rule_for_tool(entry_, tool).narrowing;
  Handlers handlers = handlers_;
  handlers.on_message = [this, worker](mcp::Message message) { take_from(*worker, std::move(message)); };
  handlers.on_end = [this, worker](const std::string& how) { end_worker(*worker, how); };
  worker->process = std::make_unique<ProcessUpstream>(loop_, monitor_, std::move(started),
                                                      entry_.limits.message, std::move(handlers));
  worker->own = std::make_unique<OwnRequests>(
      scheduler_, [worker](const mcp::Message& message) { worker->process->send(message); });
  workers_.push_back(owned);

  if (greeting_.initialize.empty() || meta_.contains(mcp::meta_key::kVersion)) {
    list_tools(*worker);
    return worker;
  }
  greet_server(*worker->own, greeting_, [this, worker](const Result<mcp::Message>& answer) {
    if (!answer) return end_worker(*worker, "failed its handshake: " + answer.error().message);
    list_tools(*worker);
  });
  return worker;
}

void FreshUpstream::list_tools(CallWorker& worker) {
  fetch_listing(*worker.own, DefinitionKind::tool, meta_, [this, &worker](const Result<Listing>& listing) {
    if (!listing) return end_worker(worker, "did not list its tools: " + listing.error().message);
    worker.tools.emplace();
    for (const json::Value tool : listing->definitions)
      worker.tools->emplace(tool["name"].text(), tool.raw());
    if (worker.unsent_call) start_call(worker);
  });
}

void FreshUpstream::replenish_soon(const std::string& tool) {
  // Starting a sandbox holds up the gate for some milliseconds: let a quick call finish first.
  spares_wanted_.insert(tool);
  if (replenish_.pending()) return;
  replenish_ = Timer(loop_, 25ms, [this] {
    const auto is_spare = [](const CallWorker& worker) { return !worker.used; };
    for (const auto& wanted : std::exchange(spares_wanted_, {})) {
      const auto grants =
          wanted.empty() ? policy::Narrowing{} : policy::rule_for_tool(entry_, wanted).narrowing;
      if (closing_ || find_worker([&](const CallWorker& worker) {
                        return is_spare(worker) && worker.grants == grants;
                      }) != nullptr)
        continue;
      if (std::ranges::count(workers_, false, [](const auto& worker) { return worker->used; }) >=
          std::ptrdiff_t{kMostSpares}) {
        end_worker(*find_worker(is_spare), "was one spare too many");
      }
      std::ignore = start_worker(wanted);  // On failure, the next call tries again and reports it.
    }
  });
}

void FreshUpstream::take_from(CallWorker& worker, mcp::Message message) {
  if (find_worker([&](const CallWorker& candidate) { return &candidate == &worker; }) == nullptr) return;
  if (message.is_answer()) {
    if (!worker.own->take(message)) take_answer_from(worker, std::move(message));
    return;
  }
  if (message.is_request()) {
    // Two workers may use the same id, so the client sees one of ours.
    const std::string id = relayed_prefix_ + std::to_string(++relayed_count_);
    relayed_.emplace(id, Relayed{worker.number, std::string(message.id().raw())});
    return handlers_.on_message(with_value(message, message.id(), json_quote(id)));
  }
  if (message.is(mcp::Method::cancelled)) {
    const json::Value cancelled = message.params()["requestId"];
    const auto relayed = std::ranges::find_if(relayed_, [&](const auto& entry) {
      return entry.second.worker == worker.number && entry.second.id == cancelled.raw();
    });
    if (relayed != relayed_.end())
      handlers_.on_message(with_value(message, cancelled, json_quote(relayed_.extract(relayed).key())));
    return;
  }
  // A change to this worker's lists lasts only as long as the worker, so the client is not told.
  if (worker.used && !message.has(mcp::Trait::list_changed)) handlers_.on_message(std::move(message));
}

void FreshUpstream::take_answer_from(CallWorker& worker, mcp::Message answer) {
  const std::string key = mcp::id_key(answer.id());
  if (worker.unsent_call || !worker.open_requests.contains(key)) return;
  const json::Value result = answer.result();
  const std::string new_task = worker.task.empty() ? mcp::new_task_id(result).text() : "";
  if (!new_task.empty() &&
      find_worker([&](const CallWorker& other) { return other.task == new_task; }) != nullptr) {
    return end_worker(worker, "gave its task the id of another worker's task");
  }
  worker.open_requests.erase(key);

  const auto wait = [&](Clock::duration timeout) {
    worker.expiry =
        Timer(loop_, timeout, [this, &worker] { end_worker(worker, "was kept waiting too long"); });
  };
  bool finished = false;
  if (!worker.task.empty()) {
    finished = key == worker.result_request || result["result"] || result["error"] ||
               result["status"].equals("cancelled");
  } else if (!new_task.empty()) {
    worker.task = new_task;
    wait(kTaskTimeout);
  } else if (mcp::requires_input(result)) {
    worker.asked_for_input = round_key(worker.call_fingerprint, result["requestState"]);
    wait(kInputTimeout);
  } else {
    finished = true;
  }
  worker.process->collect_events();
  if (finished) end_worker(worker, "has ended with its task");
  handlers_.on_message(std::move(answer));
}

void FreshUpstream::end_worker(CallWorker& worker, const std::string& why) {
  const auto found = std::ranges::find(workers_, &worker, &std::shared_ptr<CallWorker>::get);
  if (found == workers_.end()) return;
  for (const auto& [key, id] : std::exchange(worker.open_requests, {})) fail_request(id, why);
  worker.unsent_call.reset();
  Strings abandoned;
  std::erase_if(relayed_, [&](const auto& entry) {
    if (entry.second.worker == worker.number) abandoned.push_back(entry.first);
    return entry.second.worker == worker.number;
  });
  // This may run inside one of the worker's handlers, so `kept` delays its destruction until they have
  // returned.
  defer([this, kept = *found, abandoned] {
    for (const auto& id : abandoned)
      handlers_.on_message(make_cancellation(json_quote(id), "its worker has ended"));
    for (const mcp::Message& call : std::exchange(queued_calls_, {})) send_call(call);
    if (closing_) close_input();
  });
  workers_.erase(found);
}

void FreshUpstream::fail_request(const std::string& id, const std::string& why) {
  const std::string reason =
      fmt::format("bulkhead: the fresh worker of {} for this call {}", entry_.name, why);
  defer([this, id, reason] { handlers_.on_message(own_error(id, mcp::error_code::kInternal, reason)); });
}

void FreshUpstream::defer(std::function<void()> task) {
  deferred_.push_back(std::move(task));
  deferred_timer_ = Timer(loop_, 0s, [this] {
    for (const auto& due : std::exchange(deferred_, {})) due();
  });
}

}  // namespace bulkhead::gate
