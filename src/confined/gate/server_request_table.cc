#include "confined/gate/server_request_table.h"

#include <utility>

#include "confined/gate/approval_request.h"

namespace bulkhead::gate {

bool ServerRequestTable::add(const std::string& key, const std::string& method) {
  if (withdrawn_.size() >= limits_.withdrawn)
    std::erase_if(withdrawn_, [now = scheduler_.now()](const auto& entry) { return entry.second < now; });
  return open_.size() < limits_.open && withdrawn_.size() < limits_.withdrawn && !withdrawn_.contains(key) &&
         open_.emplace(key, Request{method}).second;
}

ServerRequestTable::Request* ServerRequestTable::find(const std::string& key) {
  const auto found = open_.find(key);
  return found != open_.end() ? &found->second : nullptr;
}

std::optional<ServerRequestTable::Request> ServerRequestTable::take(const std::string& key) {
  auto entry = open_.extract(key);
  if (!entry) return std::nullopt;
  return std::move(entry.mapped());
}

std::optional<ServerRequestTable::Request> ServerRequestTable::withdraw(const std::string& key) {
  auto request = take(key);
  if (request) withdrawn_[key] = scheduler_.now() + kApprovalLifetime;
  return request;
}

Strings ServerRequestTable::keys() const {
  Strings keys;
  for (const auto& [key, request] : open_) keys.push_back(key);
  return keys;
}

size_t ServerRequestTable::bytes_held() const {
  size_t total = 0;
  for (const auto& [key, request] : open_) total += request.bytes_held;
  return total;
}

}  // namespace bulkhead::gate
