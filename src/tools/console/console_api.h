#pragma once

#include <string>
#include <utility>

#include "lib/base/environment.h"
#include "lib/base/event_loop.h"
#include "lib/ipc/channel.h"
#include "model/messages/console_messages.h"
#include "tools/console/console.h"
#include "tools/console/live_journal.h"

namespace bulkhead::console {

// Answers the HTTP process, with the user's authority. That process may have been taken over, so the token
// and the read-only setting are checked here, for every request.
class Api {
 public:
  Api(EventLoop& loop, const Caller& caller, const Settings& settings, std::string token)
      : caller_(caller), settings_(settings), token_(std::move(token)), live_(loop, caller.folders) {}

  // Reads one request and answers it. After an error, the HTTP process must be ended.
  Result<> take_request(ipc::Channel& http_process);

 private:
  static Result<bool> answer(const messages::CheckToken& request);
  Result<std::string> answer(const messages::GetOverview& request);
  Result<std::string> answer(const messages::ListWaiting& request);
  Result<std::string> answer(const messages::AnswerWaiting& request);
  Result<std::string> answer(const messages::ReadJournal& request) const;
  Result<Fd> answer(const messages::FollowJournal& request);
  Result<std::string> answer(const messages::DescribeOffer& request);
  Result<std::string> answer(const messages::AcceptOffer& request);
  Result<std::string> answer(const messages::RemoveGrant& request) const;
  Result<std::string> answer(const messages::ListChanges& request) const;
  Result<std::string> answer(const messages::ListChangedFiles& request) const;
  Result<std::string> answer(const messages::PlanUndo& request) const;
  Result<std::string> answer(const messages::ApplyUndo& request) const;

  Result<> check_writable() const;
  const Strings& policy_files();

  const Caller& caller_;
  const Settings& settings_;
  std::string token_;
  LiveJournal live_;
  // Every policy that has been seen in use. Finding them reads all clients' files, so only an overview does.
  Strings policy_files_;
};

}  // namespace bulkhead::console
