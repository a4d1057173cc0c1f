#include "confined/front/issuer_keys.h"

#include <algorithm>
#include <utility>

#include "confined/front/access.h"
#include "model/oauth/metadata_urls.h"

namespace bulkhead::serve {
namespace {

constexpr auto kFetchSpacing = std::chrono::seconds(1);
constexpr auto kFetchTime = std::chrono::seconds(10);
constexpr auto kRetryDelay = std::chrono::seconds(15);
constexpr auto kLongestOutage = std::chrono::hours(1);
constexpr size_t kLargestIssuerDocument = 1 << 20;

// The operator named the issuer, so it may be on a private network.
Result<std::string> get_document(http::Client& client, const net::Url& url) {
  http::Outgoing request{
      .url = url, .reach = net::Reach::private_too, .deadline = net::deadline_in(kFetchTime)};
  request.headers.add("Accept", "application/json, application/jwk-set+json");
  http::Fetched answer = TRY(client.fetch(request, kLargestIssuerDocument));
  if (answer.head.status != 200) return fail("{} answered {}", visible(url.text(), 200), answer.head.status);
  return std::move(answer.body);
}

Result<IssuerEndpoints> fetch_endpoints(http::Client& client, const policy::AuthSettings& auth) {
  const bool needed =
      auth.jwks_url.empty() || auth.adapter || (auth.introspection && auth.introspection->url.empty());
  if (!needed) return IssuerEndpoints();
  const auto read = [&](const net::Url& url) -> Result<IssuerEndpoints> {
    std::string text = TRY(get_document(client, url));
    IssuerEndpoints endpoints = TRY(read_issuer_endpoints(std::move(text), auth.issuer));
    if (auth.adapter && (!endpoints.authorization || !endpoints.token)) {
      return fail(
          "its metadata has no https authorization_endpoint and token_endpoint, which [auth.adapter] needs");
    }
    // An issuer of opaque tokens may have no keys.
    if (!endpoints.keys && auth.jwks_url.empty() && !auth.introspection)
      return fail("its metadata has no https jwks_uri; set auth.jwks_url");
    return endpoints;
  };
  const net::Url issuer = TRY(net::parse_url(auth.issuer));
  Strings failures;
  for (const net::Url& candidate : auth::issuer_metadata_urls(issuer)) {
    auto endpoints = read(candidate);
    if (endpoints) return endpoints;
    if (!holds(failures, endpoints.error().message)) failures.push_back(endpoints.error().message);
  }
  return fail("{}", join(failures, "; "));
}

Result<KeySet> fetch_keys(http::Client& client, const policy::AuthSettings& auth,
                          const Result<IssuerEndpoints>& endpoints) {
  if (!endpoints) return Failure(endpoints.error());
  std::optional<net::Url> url = endpoints->keys;
  if (!auth.jwks_url.empty()) url = TRY(net::parse_url(auth.jwks_url));
  if (!url) return KeySet();
  std::string jwks = TRY(get_document(client, *url));
  return parse_key_set(std::move(jwks));
}

}  // namespace

IssuerKeys::IssuerKeys(EventLoop& loop, policy::AuthSettings auth, std::unique_ptr<IssuerRequests> requests)
    : loop_(loop),
      auth_(std::move(auth)),
      interval_(std::chrono::seconds(auth_.keys_seconds)),
      requests_(std::move(requests)) {
  fetch();
}

void IssuerKeys::refresh(std::function<void()> on_done) {
  // A fetch under way may have missed a rotation, but any keys are better than none.
  (fetching_ && keys_.empty() ? being_served_ : waiting_).push_back(std::move(on_done));
  if (!fetching_) next_fetch_ = Timer(loop_, attempted_ + kFetchSpacing - Clock::now(), [this] { fetch(); });
}

void IssuerKeys::fetch() {
  fetching_ = true;
  being_served_ = std::exchange(waiting_, {});
  requests_->run([this, auth = auth_](http::Client& client) {
    const auto endpoints = fetch_endpoints(client, auth);
    return [this, endpoints, keys = fetch_keys(client, auth, endpoints)] {
      if (endpoints) endpoints_ = *endpoints;
      on_fetched(keys);
    };
  });
}

void IssuerKeys::on_fetched(Result<KeySet> outcome) {
  fetching_ = false;
  attempted_ = Clock::now();
  if (!outcome && !failing_) say("cannot get the keys of {}: {}", auth_.issuer, outcome.error().message);
  if (outcome && outcome->empty() && !auth_.introspection && (!keys_.empty() || generation_ == 0)) {
    say("{} publishes no RSA, EC or Ed25519 signing key, so every token is refused", auth_.issuer);
  }
  failing_ = !outcome;
  if (outcome) fetched_ = attempted_;
  if (outcome || attempted_ - fetched_ > interval_ + kLongestOutage) {
    keys_ = std::move(outcome).value_or(KeySet());
    ++generation_;
  }
  const Clock::duration usual = failing_ ? std::min<Clock::duration>(interval_, kRetryDelay) : interval_;
  next_fetch_ = Timer(loop_, waiting_.empty() ? usual : kFetchSpacing, [this] { fetch(); });
  for (const auto& on_done : std::exchange(being_served_, {})) on_done();
}

}  // namespace bulkhead::serve
