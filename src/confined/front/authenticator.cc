#include "confined/front/authenticator.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "confined/front/issuer_clients.h"
#include "confined/front/rate.h"
#include "confined/front/resources.h"
#include "confined/front/trusted_proxies.h"
#include "lib/base/hash.h"
#include "lib/net/url.h"

namespace bulkhead::serve {
namespace {

constexpr size_t kMostVerifiedTokens = 16384;
constexpr size_t kLongestOpaqueToken = 8192;

struct Denial {
  int status = 401;
  std::string error;  // RFC 6750's code; empty when no token came.
  std::string why;
  bool needs_keys = false;  // Worth another try once the keys are refreshed.
  bool dpop = false;        // The client used that scheme, so the challenge does (RFC 9449, section 7.2).
};

std::unexpected<Denial> bad_token(std::string_view why) {
  return std::unexpected(
      Denial{.error = "invalid_token", .why = fmt::format("the token was refused: {}", why)});
}

std::unexpected<Denial> bad_proof(std::string_view why) {
  return std::unexpected(Denial{.error = "invalid_dpop_proof",
                                .why = fmt::format("the DPoP proof was refused: {}", why),
                                .dpop = true});
}

// Drops the characters that a quoted parameter of WWW-Authenticate may not hold.
std::string quotable(std::string text) {
  std::erase_if(text, [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; });
  return text;
}

// What is needed of a request, which may be gone by the time that the issuer has answered.
struct Presented {
  std::string client;                 // Its address.
  std::optional<std::string> server;  // Unset if any will do.
  std::string method;
  std::string path;
  bool dpop = false;  // The scheme.
  std::string token;
  std::optional<std::string> proof;  // Unset unless there is exactly one.
  bool redeemed_here = false;
  bool counted = false;  // As a failure, in advance.
};

bool could_be_token(std::string_view text) {
  return !text.empty() && text.size() <= kLongestOpaqueToken &&
         std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

}  // namespace

class Authenticator::Checks {
 public:
  Checks(const FrontConfiguration& front, Issuer* issuer, Metrics& metrics)
      : front_(front), issuer_(issuer), metrics_(metrics) {}

  void check(const http::Head& head, const std::string& peer, std::optional<std::string> server, Done done) {
    if (issuer_ == nullptr && front_.token_digest.empty()) return done(Authenticated{local_user_});
    Presented presented{proxies.client_of(head.headers, peer), std::move(server), head.method,
                        std::string(head.path())};
    const std::string_view credentials = head.headers.get("Authorization");
    const std::string scheme = ascii_lower(credentials.substr(0, credentials.find(' ')));
    presented.dpop = scheme == "dpop" && issuer_ != nullptr;
    presented.token = trim(credentials.substr(scheme.size()));
    if (head.headers.count("DPoP") == 1) presented.proof = head.headers.get("DPoP");

    if (head.headers.count("Authorization") > 1) {
      return done(refuse(presented, {400, "invalid_request", "there is more than one Authorization header"}));
    }
    if (scheme != "bearer" && !presented.dpop) {
      return done(refuse(presented, {.why = "this server needs a token in the Authorization header"}));
    }
    if (issuer_ != nullptr) return check_oauth(std::move(presented), std::move(done));
    if (equal_in_constant_time(sha256(presented.token), front_.token_digest))
      return done(Authenticated{local_user_});
    done(refuse(presented, bad_token("it is not the one in the server's token file").error()));
  }

  void check_token(const std::string& token, const std::string& peer, const std::string& server, Done done) {
    Presented presented{.client = peer, .server = server, .token = token, .redeemed_here = true};
    if (issuer_ == nullptr) return done(refuse(presented, bad_token("there is no auth.issuer").error()));
    check_oauth(std::move(presented), std::move(done));
  }

  http::Response challenge(const Denial& denial, const std::string& server) {
    ++metrics_.refusals["auth"];
    return challenge(denial, server, resources_.scopes(nullptr, server, {}));
  }

  Forbidden forbid(const Identity& identity, const std::string& endpoint, const std::string& server,
                   const Need& need) const {
    Strings scopes = resources_.scopes(&identity, server, need);
    const std::string reason =
        fmt::format("the token does not allow {}; {}", need.describe(), remedy(identity, scopes));
    // The client's next token has exactly the scopes named here, so they include those that it already holds.
    // MCP keeps offline_access out of challenges: it is for the client to add.
    for (const std::string& held : scopes.empty() ? Strings() : identity.scopes) {
      const std::string scope = requested_scope(auth_, held);
      if (held != "offline_access" && !holds(scopes, scope)) scopes.push_back(scope);
    }
    const Denial denial{
        .status = 403, .error = "insufficient_scope", .why = reason, .dpop = !identity.bound_key.empty()};
    return {reason, challenge(denial, endpoint, scopes)};
  }

 private:
  using Verified = std::expected<std::shared_ptr<const Identity>, Denial>;

  std::string remedy(const Identity& identity, const Strings& scopes) const {
    if (!scopes.empty()) return "it needs the scope " + join(scopes, " ");
    const auto names_groups = [](const policy::AccessRule& rule) { return !rule.groups.empty(); };
    if (identity.groups_withheld && std::ranges::any_of(auth_.access, names_groups)) {
      return "the issuer left out the user's groups because there are too many; the operator can have it "
             "send only "
             "the groups that are assigned to the application, or use roles";
    }
    return "the operator can add an [[auth.access]] rule";
  }

  void check_oauth(Presented presented, Done done) {
    if (issuer_->introspection && could_be_token(presented.token) &&
        !SignedToken::resembles(presented.token)) {
      return introspect(std::move(presented), nullptr, std::move(done));
    }
    const Verified identity = verify(presented.token);
    if (identity || !identity.error().needs_keys || penalty(presented) > 0) {
      return after_signature(std::move(presented), identity, std::move(done));
    }
    failures_.spend(presented.client, Clock::now());
    presented.counted = true;
    issuer_->keys->refresh([this, presented = std::move(presented), done = std::move(done)] {
      after_signature(presented, verify(presented.token), done);
    });
  }

  void after_signature(Presented presented, const Verified& identity, Done done) {
    if (!identity) return done(refuse(presented, identity.error()));
    if (!auth_.introspection || auth_.introspection->tokens != policy::Introspected::all) {
      return done(finish(presented, *identity));
    }
    introspect(std::move(presented), *identity, std::move(done));
  }

  void introspect(Presented presented, std::shared_ptr<const Identity> verified, Done done) {
    Introspection::Question question{presented.token, std::move(verified), presented.client};
    if (const int64_t seconds = penalty(presented);
        seconds > 0 && issuer_->introspection->is_unknown(question)) {
      return done(slow_down(seconds));
    }
    issuer_->introspection->ask(
        std::move(question), [this, presented = std::move(presented),
                              done = std::move(done)](const Introspection::Answer& answer) {
          if (answer) return done(finish(presented, *answer));
          // An outage is not the client's failure, so it is not counted as one.
          if (answer.error().code == EAGAIN)
            return done(std::unexpected(challenge({503, "", answer.error().message}, "")));
          done(refuse(presented, bad_token(answer.error().message).error()));
        });
  }

  Outcome finish(const Presented& presented, const std::shared_ptr<const Identity>& identity) {
    auto accepted = accept(presented, identity);
    if (accepted) return *std::move(accepted);
    return refuse(presented, accepted.error());
  }

  int64_t penalty(const Presented& presented) const {
    return failures_.seconds_to_wait(presented.client, Clock::now());
  }

  Outcome slow_down(int64_t seconds) {
    constexpr const char* kRule = "serve.limits.failures_per_minute";
    ++metrics_.refusals[kRule];
    http::Response response = http::text_response(429, fmt::format("too many requests ({})", kRule));
    response.headers.add("Retry-After", std::to_string(seconds));
    return std::unexpected(std::move(response));
  }

  // Only failures are slowed, so that nobody can lock out the users who share their address.
  Outcome refuse(const Presented& presented, Denial denial) {
    if (!presented.counted) {
      if (const int64_t seconds = penalty(presented)) return slow_down(seconds);
      failures_.spend(presented.client, Clock::now());
    }
    denial.dpop |= presented.dpop;
    return std::unexpected(challenge(denial, presented.server.value_or("")));
  }

  std::expected<Authenticated, Denial> accept(const Presented& presented,
                                              const std::shared_ptr<const Identity>& identity) const {
    const std::string server = presented.server.value_or("");
    const auto is_us = [&](const std::string& audience) {
      return resources_.accepts(audience, server) || (!presented.server && resources_.is_ours(audience));
    };
    if (!std::ranges::any_of(identity->audiences, is_us))
      return bad_token("its audience is not " + resources_.url(server));

    if (identity->bound_key.empty()) {
      if (!presented.dpop && (auth_.dpop == policy::Dpop::allow || presented.redeemed_here))
        return Authenticated{identity};
      return bad_token("it is not bound to a DPoP key");
    }
    if (!presented.dpop) return bad_token("it is bound to a key, so it needs the DPoP scheme and a proof");
    if (!presented.proof) return bad_proof("there must be exactly one DPoP header");
    const std::string url = front_.origin + presented.path;
    auto proof = check_proof(*presented.proof, {presented.method, url, presented.token, identity->bound_key},
                             auth_, unix_milliseconds() / 1000);
    if (!proof) return bad_proof(proof.error().message);
    return Authenticated{identity, *std::move(proof)};
  }

  Verified verify(std::string_view token) {
    const IssuerKeys& keys = *issuer_->keys;
    const int64_t now = unix_milliseconds() / 1000;
    if (verified_generation_ != keys.generation() || verified_.size() >= kMostVerifiedTokens)
      verified_.clear();
    verified_generation_ = keys.generation();
    const std::string digest = sha256(token);
    if (const auto known = verified_.find(digest); known != verified_.end() && now < known->second->expires) {
      return known->second;
    }
    auto identity = verify_access_token(token, auth_, keys.keys(), now);
    if (identity) return verified_[digest] = std::make_shared<const Identity>(*std::move(identity));
    Denial denial = bad_token(identity.error().message).error();
    denial.needs_keys = identity.error().code == ENOKEY;
    if (denial.needs_keys && keys.keys().empty())
      denial = {503, "", "the issuer's keys are not available", true};
    return std::unexpected(std::move(denial));
  }

  http::Response challenge(const Denial& denial, std::string_view server, const Strings& scopes) const {
    const std::string error = denial.error.empty()
                                  ? denial.status == 503 ? "temporarily_unavailable" : "unauthorized"
                                  : denial.error;
    http::Response response =
        http::make_response(denial.status, "application/json",
                            to_json(JsonObject{{"error", error}, {"error_description", denial.why}}));
    if (denial.status == 503) {
      response.headers.add("Retry-After", "5");
      return response;
    }

    std::string parameters = "realm=\"bulkhead\"";
    const auto add = [&](std::string_view name, std::string value) {
      if (!value.empty()) parameters += fmt::format(", {}=\"{}\"", name, quotable(std::move(value)));
    };
    add("error", denial.error);
    if (!denial.error.empty()) add("error_description", denial.why);
    if (issuer_ != nullptr) {
      add("resource_metadata", resources_.metadata_url(server));
      add("scope", join(scopes, " "));
    }
    const bool dpop = auth_.dpop == policy::Dpop::require || denial.dpop;
    if (dpop) add("algs", join(auth_.algorithms, " "));
    response.headers.add("WWW-Authenticate", fmt::format("{} {}", dpop ? "DPoP" : "Bearer", parameters));
    return response;
  }

  const FrontConfiguration& front_;
  const policy::AuthSettings& auth_ = front_.settings.auth;
  Issuer* issuer_;
  Metrics& metrics_;
  Resources resources_{front_};
  RateLimiter failures_{front_.settings.limits.failures_per_minute};
  std::shared_ptr<const Identity> local_user_ = std::make_shared<Identity>(Identity{.user = "local"});
  std::unordered_map<std::string, std::shared_ptr<const Identity>> verified_;  // By the token's digest.
  uint64_t verified_generation_ = 0;

 public:
  const TrustedProxies proxies{auth_.trusted_proxies};
};

Result<std::shared_ptr<Issuer>> connect_issuer(EventLoop& loop, FrontConfiguration& configuration) {
  const policy::AuthSettings& auth = configuration.settings.auth;
  if (auth.issuer.empty()) return nullptr;
  const auto client =
      std::make_shared<http::Client>(std::move(configuration.network), std::move(configuration.resolver));
  auto issuer = std::make_shared<Issuer>();
  auto key_requests = TRY(IssuerRequests::create(loop, client));
  issuer->keys = std::make_unique<IssuerKeys>(loop, auth, std::move(key_requests));
  issuer->requests = TRY(IssuerRequests::create(loop, client));
  if (auth.introspection) {
    issuer->introspection =
        TRY(Introspection::create(loop, auth, configuration.introspection_secret, *issuer->keys, client));
  }
  return issuer;
}

Authenticator::Authenticator(const FrontConfiguration& configuration, Issuer* issuer, Metrics& metrics)
    : checks_(std::make_unique<Checks>(configuration, issuer, metrics)) {}

Authenticator::~Authenticator() = default;

void Authenticator::check(const http::Head& head, const std::string& peer, const std::string& server,
                          Done done) {
  checks_->check(head, peer, server, std::move(done));
}

void Authenticator::check_any(const http::Head& head, const std::string& peer, Done done) {
  checks_->check(head, peer, std::nullopt, std::move(done));
}

void Authenticator::check_token(const std::string& token, const std::string& peer, const std::string& server,
                                Done done) {
  checks_->check_token(token, peer, server, std::move(done));
}

std::string Authenticator::client_address(const http::Head& head, const std::string& peer) const {
  return checks_->proxies.client_of(head.headers, peer);
}

http::Response Authenticator::replayed(const std::string& server) {
  return checks_->challenge(bad_proof("it was used before").error(), server);
}

Authenticator::Forbidden Authenticator::forbid(const Identity& identity, const std::string& endpoint,
                                               const std::string& server, const Need& need) const {
  return checks_->forbid(identity, endpoint, server, need);
}

bool Authenticator::is_proxy(const std::string& peer) const { return checks_->proxies.cover(peer); }

}  // namespace bulkhead::serve
