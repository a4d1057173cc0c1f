#include "confined/front/account_pages.h"

#include <algorithm>
#include <utility>

#include "confined/front/account_html.h"
#include "confined/front/resources.h"
#include "confined/redirect/redirect_process.h"
#include "lib/base/hash.h"
#include "lib/net/url.h"

namespace bulkhead::serve {
namespace {

using accounts::AccountAnswer;
using accounts::AccountRequest;
using accounts::Declined;
using accounts::Objection;

constexpr std::string_view kVisitCookie = "visit";     // USER.SECRET
constexpr std::string_view kSignInCookie = "sign-in";  // STATE.VERIFIER.STEP
constexpr size_t kLongestCookie = 4096;

// The parts between its dots. A name that comes twice may have been planted by another site, and counts as
// absent.
std::vector<std::string_view> cookie_parts(const http::Head& head, const std::string& name) {
  std::vector<std::string_view> values;
  for (const http::Header& header : head.headers.fields) {
    if (!equal_ignoring_case(header.name, "Cookie")) continue;
    for (const std::string_view pair : split(header.value, ';')) {
      if (trim(pair).starts_with(name + "=")) values.push_back(trim(pair).substr(name.size() + 1));
    }
  }
  if (values.size() != 1 || values.front().size() > kLongestCookie) return {};
  return split(values.front(), '.');
}

std::string form_token_of(const AccountRequest& visit) {
  return to_base64url(Hmac(visit.visit.value_or("")).sign("form"));
}

std::string form_field(const net::Parameters& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &net::Parameters::value_type::first);
  return found == fields.end() ? "" : found->second;
}

// The answer, if it is of the expected kind. Otherwise the browser is told why not.
template <typename Expected>
const Expected* expect(const AccountAnswer& answer, const http::Reply& reply, std::string_view server) {
  if (const auto* declined = std::get_if<Declined>(&answer)) {
    reply.send(notice_html(http_status(declined->objection), declined->reason,
                           declined->objection == Objection::no_such_page ? "" : server));
  }
  return std::get_if<Expected>(&answer);
}

bool is_signed_out(const AccountAnswer& answer) {
  const auto* declined = std::get_if<Declined>(&answer);
  return declined != nullptr && declined->objection == Objection::not_signed_in;
}

// The helper says bad_request only once it has found the answer to be this browser's own.
bool may_be_anothers(const AccountAnswer& answer) {
  const auto* declined = std::get_if<Declined>(&answer);
  return declined != nullptr && declined->objection != Objection::bad_request;
}

}  // namespace

http::Response disown_answer() { return redirect_browser(accounts::page_url("", kNotStartedHerePath)); }

AccountPages::AccountPages(const FrontConfiguration& front, Authenticator& authenticator,
                           AccountHelpers& helpers, AccountRecorder record)
    : front_(front), authenticator_(authenticator), helpers_(helpers), record_(std::move(record)) {}

// A browser lets no other host of the domain set a cookie with the prefix __Host-.
std::string AccountPages::cookie_name(std::string_view kind, std::string_view server) const {
  return fmt::format("{}bulkhead-{}-{}", front_.origin.starts_with("https:") ? "__Host-" : "", kind, server);
}

http::Response AccountPages::with_cookie(http::Response response, std::string_view name,
                                         std::string_view value) const {
  const bool secure = front_.origin.starts_with("https:");
  response.headers.add("Set-Cookie",
                       fmt::format("{}={}; Max-Age={}; Path={}; HttpOnly; SameSite=Lax{}", name, value,
                                   value.empty() ? 0 : front_.settings.limits.state_seconds,
                                   secure ? "/" : accounts::kPagesPath, secure ? "; Secure" : ""));
  return response;
}

// What the browser claims. The helper compares it with the stored visit.
std::optional<AccountRequest> AccountPages::visit_of(const http::Head& head,
                                                     const std::string& server) const {
  const auto parts = cookie_parts(head, cookie_name(kVisitCookie, server));
  const auto user = parts.size() == 2 ? from_base64(parts[0]) : std::nullopt;
  if (!user || user->empty() || !is_utf8(*user)) return std::nullopt;
  return AccountRequest{server, *user, std::string(parts[1]), accounts::ShowAccount{}};
}

void AccountPages::show(const http::Request& request, const http::Reply& reply, const std::string& server) {
  const Visitor visitor{reply, request.peer, server};
  const auto visit = visit_of(request.head, server);
  if (!visit) return sign_in(visitor);
  helpers_.ask(*visit, [this, visitor, visit = *visit](const AccountAnswer& answer) {
    if (is_signed_out(answer)) return sign_in(visitor);
    const auto* view = expect<accounts::AccountView>(answer, visitor.reply, visitor.server);
    if (view == nullptr) return;
    const std::string subject = visit.user.substr(visit.user.find(' ') + 1);
    visitor.reply.send(account_html(*view, subject, form_token_of(visit)));
  });
}

void AccountPages::sign_in(const Visitor& visitor) {
  if (!front_.settings.auth.issuer.empty())
    return send_to_issuer(visitor, Resources(front_).scopes(nullptr, visitor.server, {}));
  if (!front_.token_digest.empty()) return visitor.reply.send(token_prompt_html(visitor.server));
  check_token(visitor, "");
}

void AccountPages::send_to_issuer(const Visitor& visitor, Strings scopes) {
  const AccountRequest request{.server = visitor.server, .action = accounts::BeginSignIn{std::move(scopes)}};
  helpers_.ask(request, [this, visitor](const AccountAnswer& answer) {
    const auto* started = expect<accounts::SignInStarted>(answer, visitor.reply, visitor.server);
    if (started == nullptr) return;
    visitor.reply.send(
        with_cookie(redirect_browser(started->url), cookie_name(kSignInCookie, visitor.server),
                    fmt::format("{}.{}.{}", started->state, started->verifier, visitor.has_stepped_up)));
  });
}

void AccountPages::finish_sign_in(const http::Request& request, const http::Reply& reply) {
  const auto response = auth::parse_pasted_address(request.head.target);
  for (const std::string& server : front_.servers) {
    const auto parts = cookie_parts(request.head, cookie_name(kSignInCookie, server));
    if (parts.size() != 3 || !response.within_bounds() || !equal_in_constant_time(parts[0], response.state))
      continue;
    const Visitor visitor{reply, request.peer, server, parts[2] == "true"};
    const accounts::FinishSignIn action{std::string(parts[0]), std::string(parts[1]), response};
    return helpers_.ask({.server = server, .action = action}, [this, visitor](const AccountAnswer& answer) {
      if (const auto* signed_in = expect<accounts::SignedIn>(answer, visitor.reply, visitor.server))
        check_token(visitor, signed_in->token);
    });
  }
  reply.send(disown_answer());
}

void AccountPages::check_token(const Visitor& visitor, const std::string& token) {
  const Authenticator::Done done = [this, visitor](Authenticator::Outcome caller) {
    if (caller) return open_visit(visitor, *caller->identity);
    const std::string why =
        string_member(parse_json(caller.error().body).value_or(Json()), "error_description");
    visitor.reply.send(notice_html(caller.error().status == 401 ? 403 : caller.error().status,
                                   "You could not be signed in" + (why.empty() ? "." : ": " + why),
                                   visitor.server));
  };
  if (!front_.settings.auth.issuer.empty())
    return authenticator_.check_token(token, visitor.peer, visitor.server, done);
  http::Head head;
  head.headers.add("Authorization", "Bearer " + token);
  authenticator_.check(head, visitor.peer, visitor.server, done);
}

void AccountPages::open_visit(const Visitor& visitor, const Identity& identity) {
  if (!permit_for(front_.settings.auth, identity, visitor.server).server) {
    // Which rule could admit them is known only now.
    Strings scopes = Resources(front_).scopes(&identity, visitor.server, {});
    if (visitor.has_stepped_up || scopes.empty())
      return visitor.reply.send(notice_html(403, fmt::format("You may not use {}.", visitor.server)));
    return send_to_issuer({visitor.reply, visitor.peer, visitor.server, true}, std::move(scopes));
  }
  const AccountRequest request{visitor.server, identity.user, std::nullopt, accounts::OpenVisit{}};
  helpers_.ask(request, [this, visitor, user = identity.user](const AccountAnswer& answer) {
    const auto* opened = expect<accounts::VisitOpened>(answer, visitor.reply, visitor.server);
    if (opened == nullptr) return;
    http::Response response = redirect_browser(accounts::page_url("", visitor.server));
    response = with_cookie(std::move(response), cookie_name(kSignInCookie, visitor.server), "");
    visitor.reply.send(with_cookie(std::move(response), cookie_name(kVisitCookie, visitor.server),
                                   fmt::format("{}.{}", to_base64url(user), opened->secret)));
  });
}

void AccountPages::take_form(const http::Request& request, const http::Reply& reply,
                             const std::string& server) {
  // The server also admits the origins of serve.origins, which have no business here.
  if (request.head.headers.find("Origin").value_or(front_.origin) != front_.origin)
    return reply.send(notice_html(403, "This form came from another site.", server));
  const net::Parameters fields = net::decode_parameters(request.body);
  if (const std::string token = form_field(fields, kServeTokenField);
      !token.empty() && front_.settings.auth.issuer.empty()) {
    return check_token({reply, request.peer, server}, std::string(trim(token)));
  }
  auto visit = visit_of(request.head, server);
  if (!visit || !equal_in_constant_time(form_field(fields, kFormTokenField), form_token_of(*visit)))
    return reply.send(notice_html(403, "This page has expired, and nothing was changed.", server));

  const std::string action = form_field(fields, kActionField);
  if (action == "login") {
    visit->action = accounts::BeginLogin{};
    return helpers_.ask(*visit, [reply, server](const AccountAnswer& answer) {
      if (const auto* started = expect<accounts::LoginStarted>(answer, reply, server))
        reply.send(redirect_browser(started->url));
    });
  }
  if (action == "forget") {
    visit->action = accounts::ForgetAccount{};
    return change(reply, *visit, "removed their credentials");
  }
  accounts::SetSecrets secrets{.terms = form_field(fields, kTermsField)};
  for (const auto& [name, value] : fields) {
    if (name.starts_with(kSecretFieldPrefix)) secrets.values[name.substr(kSecretFieldPrefix.size())] = value;
  }
  visit->action = std::move(secrets);
  change(reply, *visit, "stored their secrets");
}

void AccountPages::finish_login(const http::Request& request, const http::Reply& reply,
                                const std::string& server) {
  auto visit = visit_of(request.head, server);
  const auto response = auth::parse_pasted_address(request.head.target);
  if (!visit || !response.within_bounds()) return reply.send(disown_answer());
  visit->action = accounts::FinishLogin{response};
  change(reply, *visit, "signed in");
}

void AccountPages::change(const http::Reply& reply, const AccountRequest& request, const std::string& what) {
  const bool is_answer = std::holds_alternative<accounts::FinishLogin>(request.action);
  helpers_.ask(request, [this, reply, what, is_answer, user = request.user,
                         server = request.server](const AccountAnswer& answer) {
    if (is_answer && may_be_anothers(answer)) return reply.send(disown_answer());
    if (expect<accounts::AccountView>(answer, reply, server) == nullptr) return;
    record_(user, server, what + ", on the account page");
    reply.send(redirect_browser(accounts::page_url("", server)));
  });
}

}  // namespace bulkhead::serve
