#pragma once

#include <expected>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "confined/front/access.h"
#include "confined/front/issuer_keys.h"
#include "confined/front/issuer_requests.h"

namespace bulkhead::serve {

// Asks the issuer about tokens (RFC 7662), and keeps each answer for auth.introspection.cache_seconds.
class Introspection {
 public:
  // Fails with EAGAIN if the issuer gave no answer, and otherwise with the reason for refusing the token.
  using Answer = Result<std::shared_ptr<const Identity>>;
  using Done = std::function<void(const Answer&)>;

  struct Question {
    std::string token;
    std::shared_ptr<const Identity> verified;  // For a JWT, of which only `active` remains to be learned.
    std::string asker;                         // The client's address.
  };

  static Result<std::unique_ptr<Introspection>> create(EventLoop& loop, const policy::AuthSettings& auth,
                                                       std::string_view secret, IssuerKeys& keys,
                                                       const std::shared_ptr<http::Client>& client);
  Introspection(const policy::AuthSettings& auth, std::string_view secret, IssuerKeys& keys);

  // Whether anybody could have made the token up: it has no good signature, and was never found active.
  bool is_unknown(const Question& question) const;

  // Calls back once: before it returns, if the answer is at hand.
  void ask(Question question, Done done);

 private:
  struct Kept {
    Answer answer;
    Clock::time_point until;
  };
  using Cache = std::unordered_map<std::string, Kept>;  // By the token's digest.

  std::optional<net::Url> endpoint() const;
  void send(const Question& question);
  Answer read(const Question& question, const Result<http::Fetched>& fetched);
  Answer unanswered(std::string_view why);
  void finish(const Question& question, const Answer& answer, Clock::time_point asked);

  const policy::AuthSettings auth_;
  std::string authorization_;
  IssuerKeys& keys_;
  // Unknown tokens have a queue and a cache of their own, so that a flood of them displaces no user's.
  std::unique_ptr<IssuerRequests> known_requests_;
  std::unique_ptr<IssuerRequests> unknown_requests_;
  Cache active_;
  Cache refused_;
  std::unordered_map<std::string, std::vector<Done>> waiting_;
  bool failing_ = false;
};

}  // namespace bulkhead::serve
