#include "model/mcp/task_translator.h"

#include <algorithm>

namespace bulkhead::mcp {
namespace {

constexpr size_t kMostTaskTools = 100'000;
constexpr size_t kMostTaskRequests = 4096;
constexpr size_t kMostQuestionsInTask = 64;
constexpr size_t kLongestTaskTool = 256;
constexpr size_t kLongestTaskId = 4096;

// A server may ask about tasks that nobody polls, and under `serve` this memory is shared by all users. Each
// question counts for at least kQuestionOverhead, which limits their number too.
constexpr size_t kMostQuestionBytes = size_t{16} << 20;
constexpr size_t kQuestionOverhead = size_t{16} << 10;

}  // namespace

void TaskTranslator::learn_tools(json::Value listing) {
  for (const json::Value tool : listing["tools"]) {
    const json::Value support = tool["execution"]["taskSupport"];
    std::string name = tool["name"].text();
    task_tools_.erase(name);
    if ((support.equals("required") || support.equals("optional")) && name.size() <= kLongestTaskTool &&
        task_tools_.size() < kMostTaskTools)
      task_tools_.insert(std::move(name));
  }
}

bool TaskTranslator::should_be_task(const Message& request) const {
  const json::Value params = request.params();
  return request.is(Method::tools_call) &&
         params["_meta"][meta_key::kCapabilities]["extensions"][kExtension] &&
         task_tools_.contains(params["name"].text());
}

Members TaskTranslator::members_of(json::Value task) {
  Members members;
  for (const char* key : {"taskId", "statusMessage", "createdAt", "lastUpdatedAt"}) {
    if (task[key]) members.emplace_back(key, task[key].raw());
  }
  members.emplace_back("ttlMs", task["ttl"] ? task["ttl"].raw() : "null");
  if (task["pollInterval"]) members.emplace_back("pollIntervalMs", task["pollInterval"].raw());
  return members;
}

void TaskTranslator::ask(Asked asked) {
  const std::string id = fmt::format("bulkhead-task-{}", next_id_++);
  sinks_.to_server(
      make_request(json_quote(id), asked.method, make_object({{"taskId", json_quote(asked.task_id)}})));
  asked_[id] = std::move(asked);
}

void TaskTranslator::answer(std::string_view id, Members members) const {
  members.emplace_back("resultType", R"("complete")");
  sinks_.to_client(make_result(id, make_object(members)));
}

void TaskTranslator::from_client(const Message& request) {
  const std::string task_id = request.params()["taskId"].text();
  if (task_id.size() > kLongestTaskId)
    return sinks_.to_client(
        make_error(request.id().raw(), error_code::kInvalidParams, "the taskId is too long"));
  if (!request.is(Method::tasks_update)) {
    if (asked_.size() >= kMostTaskRequests)
      return sinks_.to_client(
          make_error(request.id().raw(), error_code::kRefused, "too many tasks are polled"));
    return ask({request.method_info().id, std::string(request.id().raw()), task_id});
  }
  if (const auto open = questions_.find(task_id); open != questions_.end()) {
    std::erase_if(open->second, [&](const auto& keyed) {
      const json::Value response = request.params()["inputResponses"][keyed.first];
      if (response.is_object()) sinks_.to_server(make_result(keyed.second.id, response.raw()));
      return response.is_object();
    });
    if (open->second.empty()) questions_.erase(open);
  }
  answer(request.id().raw(), {});
}

bool TaskTranslator::from_server(const Message& message) {
  if (message.is_request()) return on_question(message);
  if (!message.is_answer() || !message.id().is_string()) return false;
  auto found = asked_.extract(message.id().text());
  if (!found) return false;
  Asked& asked = found.mapped();
  // An error of bulkhead's own says that the result could not be fetched, and not that the task failed.
  const bool is_outcome =
      asked.method == Method::tasks_result && message.error()["code"].integer() != error_code::kRefused;
  if (asked.client_id.empty()) {
    if (is_outcome) questions_.erase(asked.task_id);
  } else if (is_outcome) {
    on_result(std::move(asked), message);
  } else if (message.kind() == Message::Kind::error) {
    sinks_.to_client(with_id(message, asked.client_id));
  } else if (asked.method == Method::tasks_cancel) {
    answer(asked.client_id, {});
  } else {
    on_status(std::move(asked), message.result());
  }
  return true;
}

void TaskTranslator::on_status(Asked asked, json::Value task) {
  const json::Value status = task["status"];
  Members members = members_of(task);
  const bool has_result = status.equals("completed") || status.equals("failed");
  if (has_result || status.equals("cancelled")) questions_.erase(asked.task_id);
  if (has_result) return ask({Method::tasks_result, asked.client_id, asked.task_id, std::move(members)});

  // A legacy server sends a task's questions only while it is asked for the result.
  const bool is_listening = std::ranges::any_of(asked_, [&](const auto& other) {
    return other.second.client_id.empty() && other.second.task_id == asked.task_id;
  });
  if (status.equals("input_required") && !is_listening) ask({Method::tasks_result, "", asked.task_id});

  Members inputs;
  if (const auto open = questions_.find(asked.task_id); open != questions_.end()) {
    for (const auto& [key, question] : open->second) inputs.emplace_back(key, question.request);
  }
  if (!inputs.empty()) members.emplace_back("inputRequests", make_object(inputs));
  const char* unfinished = inputs.empty() ? "working" : "input_required";
  members.emplace_back("status", json_quote(status.equals("cancelled") ? "cancelled" : unfinished));
  answer(asked.client_id, std::move(members));
}

// A tool's own error fails a legacy task, and completes a modern one.
void TaskTranslator::on_result(Asked asked, const Message& outcome) const {
  const json::Value result = outcome.result();
  if (outcome.kind() == Message::Kind::error) {
    asked.task.insert(asked.task.end(),
                      {{"status", R"("failed")"}, {"error", std::string(outcome.error().raw())}});
  } else {
    json::Splices splices;
    splices.set(result, "resultType", R"("complete")");
    splices.remove(result["_meta"], result["_meta"][meta_key::kRelatedTask]);
    asked.task.insert(asked.task.end(), {{"status", R"("completed")"}, {"result", splices.apply(result)}});
  }
  answer(asked.client_id, std::move(asked.task));
}

bool TaskTranslator::on_question(const Message& request) {
  const json::Value params = request.params();
  const json::Value related = params["_meta"][meta_key::kRelatedTask];
  if (!related["taskId"].is_string() || capability_for(request.method_info().id).empty()) return false;
  const std::string task_id = related["taskId"].text();
  size_t held = kQuestionOverhead + request.bytes().size();
  for (const auto& [task, asked] : questions_) {
    for (const auto& [key, question] : asked)
      held += kQuestionOverhead + question.id.size() + question.request.size();
  }
  if (task_id.size() > kLongestTaskId || held > kMostQuestionBytes) return false;
  auto& open = questions_[task_id];
  if (open.size() >= kMostQuestionsInTask) return false;
  json::Splices splices;
  splices.remove(params["_meta"], related);
  open[fmt::format("input-{}", next_id_++)] = {
      std::string(request.id().raw()),
      make_object({{"method", json_quote(request.method())}, {"params", splices.apply(params)}})};
  return true;
}

}  // namespace bulkhead::mcp
