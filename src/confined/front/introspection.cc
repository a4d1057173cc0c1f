#include "confined/front/introspection.h"

#include <utility>

#include "confined/front/access_tokens.h"
#include "lib/base/hash.h"

namespace bulkhead::serve {
namespace {

constexpr size_t kMostAnswersKept = 32768;
constexpr size_t kMostTokensWaiting = 4096;
constexpr size_t kMostWaitingForToken = 4096;

Introspection::Answer no_answer() {
  return Failure(Error{"the issuer cannot be asked about the token just now", EAGAIN});
}

}  // namespace

Result<std::unique_ptr<Introspection>> Introspection::create(EventLoop& loop,
                                                             const policy::AuthSettings& auth,
                                                             std::string_view secret, IssuerKeys& keys,
                                                             const std::shared_ptr<http::Client>& client) {
  auto introspection = std::make_unique<Introspection>(auth, secret, keys);
  introspection->known_requests_ = TRY(IssuerRequests::create(loop, client));
  introspection->unknown_requests_ = TRY(IssuerRequests::create(loop, client));
  return introspection;
}

// RFC 6749, section 2.3.1, has both halves encoded before they are joined.
Introspection::Introspection(const policy::AuthSettings& auth, std::string_view secret, IssuerKeys& keys)
    : auth_(auth),
      authorization_("Basic " + to_base64(net::percent_encode(auth.introspection->client_id) + ":" +
                                          net::percent_encode(secret))),
      keys_(keys) {}

bool Introspection::is_unknown(const Question& question) const {
  return !question.verified && !active_.contains(sha256(question.token));
}

void Introspection::ask(Question question, Done done) {
  const std::string digest = sha256(question.token);
  for (const Cache* cache : {&active_, &refused_}) {
    const auto kept = cache->find(digest);
    if (kept == cache->end() || Clock::now() >= kept->second.until) continue;
    const Answer answer = kept->second.answer;
    // An answer must not be used past the token's own expiry, to which `expires` adds the allowed skew.
    const auto skew = static_cast<int64_t>(auth_.clock_skew_seconds);
    if (!answer || unix_milliseconds() / 1000 + skew < (*answer)->expires) return done(answer);
  }
  if (waiting_.size() >= kMostTokensWaiting && is_unknown(question)) return done(no_answer());
  std::vector<Done>& waiting = waiting_[digest];
  if (waiting.size() >= kMostWaitingForToken) return done(no_answer());
  waiting.push_back(std::move(done));
  if (waiting.size() > 1) return;
  if (endpoint()) return send(question);
  keys_.refresh([this, question = std::move(question)] { send(question); });
}

std::optional<net::Url> Introspection::endpoint() const {
  if (auto url = net::parse_url(auth_.introspection->url)) return *std::move(url);
  return keys_.endpoints().introspection;
}

void Introspection::send(const Question& question) {
  const auto asked = Clock::now();
  const auto url = endpoint();
  if (!url)
    return finish(question, unanswered("no introspection_endpoint is known; set auth.introspection.url"),
                  asked);
  const bool unknown = is_unknown(question);
  const std::string form =
      net::encode_parameters({{"token", question.token}, {"token_type_hint", "access_token"}});
  (unknown ? unknown_requests_ : known_requests_)
      ->post({*url, form, authorization_, unknown ? question.asker : ""},
             [this, question, asked](const Result<http::Fetched>& fetched) {
               finish(question, read(question, fetched), asked);
             });
}

Introspection::Answer Introspection::read(const Question& question, const Result<http::Fetched>& fetched) {
  if (!fetched) return fetched.error().code == EBUSY ? no_answer() : unanswered(fetched.error().message);
  if (const int status = fetched->head.status; status != 200) {
    return unanswered(fmt::format(
        "it answered {}{}", status,
        status == 401 || status == 403 ? "; check auth.introspection's client_id and secret" : ""));
  }
  const auto document = json::Document::parse(fetched->body);
  if (!document || document->root()["active"].type() != json::Type::boolean)
    return unanswered("its answer is not one of RFC 7662");
  if (std::exchange(failing_, false)) say("{} answers about tokens again", auth_.issuer);
  if (question.verified && document->root()["active"].is_true()) return question.verified;
  Identity identity = TRY(read_introspected_token(document->root(), auth_, unix_milliseconds() / 1000));
  return std::make_shared<const Identity>(std::move(identity));
}

Introspection::Answer Introspection::unanswered(std::string_view why) {
  if (!std::exchange(failing_, true))
    say("cannot ask {} about tokens, so they get 503: {}", auth_.issuer, why);
  return no_answer();
}

void Introspection::finish(const Question& question, const Answer& answer, Clock::time_point asked) {
  const std::string digest = sha256(question.token);
  if (answer || answer.error().code != EAGAIN) {
    (answer ? refused_ : active_).erase(digest);
    Cache& cache = answer ? active_ : refused_;
    if (cache.size() >= kMostAnswersKept) {
      const int64_t now = unix_milliseconds() / 1000;
      std::erase_if(cache, [&](const auto& kept) {
        return !kept.second.answer || (*kept.second.answer)->expires <= now;
      });
      if (cache.size() > kMostAnswersKept * 3 / 4) cache.clear();
    }
    cache.insert_or_assign(digest,
                           Kept{answer, asked + std::chrono::seconds(auth_.introspection->cache_seconds)});
  }
  const auto waiting = waiting_.extract(digest);
  for (const Done& done : waiting.mapped()) done(answer);
}

}  // namespace bulkhead::serve
