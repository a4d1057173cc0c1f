#include "host/oauth/redirect.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <tuple>
#include <utility>

#include "confined/redirect/redirect_process.h"
#include "lib/base/distrusted_paths.h"
#include "lib/base/event_loop.h"
#include "lib/base/process.h"
#include "lib/http/listener.h"
#include "lib/sandbox/spawn_confined.h"
#include "model/oauth/fetch_messages.h"

namespace bulkhead::auth {
namespace {

constexpr std::chrono::minutes kLoginTime{10};
constexpr std::chrono::seconds kLastPageTime{2};

class RedirectWait {
 public:
  RedirectWait(EventLoop& loop, ipc::Channel listener, int input, const PendingLogin& pending)
      : loop_(loop),
        pending_(pending),
        input_(input),
        listener_(std::move(listener)),
        listener_watch_(loop, listener_.fd(), Watch::kRead, [this](uint32_t) { on_listener(); }),
        paste_watch_(loop, input, Watch::kRead, [this](uint32_t) { on_input(); }),
        timer_(loop, kLoginTime, [&loop] { loop.stop(); }) {
    listener_.set_deadline(std::chrono::steady_clock::now() + kLoginTime);
  }

  Result<AuthorizationResponse> outcome() const {
    if (outcome_) return *outcome_;
    return fail("nobody finished the login within {} minutes", kLoginTime.count());
  }

 private:
  void finish(Result<AuthorizationResponse> outcome) {
    if (!outcome_) outcome_ = std::move(outcome);
    loop_.stop();
  }

  RedirectVerdict judge(const AuthorizationResponse& response) {
    const auto code = check_response(response, pending_);
    if (outcome_ || (code && !*code)) return RedirectVerdict::not_this_login;
    finish(code ? Result<AuthorizationResponse>(response) : Failure(code.error()));
    return code ? RedirectVerdict::accepted : RedirectVerdict::failed;
  }

  void on_listener() {
    const auto response = listener_.receive<AuthorizationResponse>();
    if (!response) return finish(Failure(response.error()));
    const RedirectVerdict verdict = judge(*response);
    if (const auto sent = listener_.send<RedirectVerdict>(verdict); !sent)
      return finish(Failure(sent.error()));
    if (verdict == RedirectVerdict::not_this_login) return;
    // The listener closes the channel once the browser has its last page.
    listener_.set_deadline(std::chrono::steady_clock::now() + kLastPageTime);
    std::ignore = listener_.receive<AuthorizationResponse>();
  }

  void on_input() {
    std::array<char, 4096> buffer{};
    const ssize_t count = ::read(input_, buffer.data(), buffer.size());
    if (count <= 0) paste_watch_.cancel();
    for (const char c : count > 0 ? std::string_view(buffer.data(), count) : "\n") {
      if (c == '\n') take_pasted(std::exchange(pasted_, {}));
      if (c != '\n' && pasted_.size() < kLongestValue) pasted_ += c;
    }
  }

  void take_pasted(std::string_view line) {
    if (outcome_ || trim(line.substr(0, line.find('#'))).empty()) return;
    // A parser has no network, so unlike the listener it may be a fork of this process.
    const auto response = sandbox::run_confined<AuthorizationResponse>(
        sandbox::Role::parser, [&] { return parse_pasted_address(line); });
    if (!response) return finish(Failure(response.error()));
    if (judge(*response) != RedirectVerdict::not_this_login) return;
    say("that is not the answer to this login: paste the whole address of the page that the browser ended "
        "on");
  }

  EventLoop& loop_;
  const PendingLogin& pending_;
  int input_;
  std::string pasted_;
  std::optional<Result<AuthorizationResponse>> outcome_;
  ipc::Channel listener_;
  Watch listener_watch_;
  Watch paste_watch_;
  Timer timer_;
};

Strings browser_command(const std::string& url, const Environment& environment) {
  const std::string_view choices = environment.get("BROWSER");
  Strings words;
  for (const std::string_view word : split(choices.substr(0, choices.find(':')), ' ')) {
    if (!word.empty() && word != "%s") words.emplace_back(word);
  }
  if (words.empty() && environment.get("DISPLAY").empty() && environment.get("WAYLAND_DISPLAY").empty())
    return {};
  if (words.empty()) words.emplace_back("xdg-open");
  words.push_back(url);
  return words;
}

// Unlike start_program's children, a browser must outlive us.
int become_browser(const std::string& program, Strings words, char** variables) {
  if (const pid_t pid = ::fork(); pid != 0) return pid < 0 ? 1 : 0;
  ::setsid();
  std::signal(SIGPIPE, SIG_DFL);
  const int null = ::open("/dev/null", O_RDWR | O_CLOEXEC);
  for (int stream = 0; stream < 3; ++stream) ::dup2(null, stream);
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  return ::execve(program.c_str(), arguments.data(), variables);
}

// A browser may try ::1 first for "localhost", and another program listening there would get the code. This
// socket takes that address and accepts nothing, so the browser goes on to 127.0.0.1.
Result<Fd> reserve_ipv6_loopback(uint16_t port) {
  Fd socket(::socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in6 address{
      .sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback};
  if (socket && ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    return socket;
  if (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL) return Fd();  // This machine has no IPv6.
  return fail_errno("listen on [::1]:{}", port);
}

}  // namespace

Result<RedirectPort> open_redirect_port(const RemoteServer& server) {
  http::Listener listener = TRY(http::listen_on(fmt::format("127.0.0.1:{}", server.oauth.redirect_port)));
  RedirectPort port{.uri = server.loopback_redirect(listener.port), .listener = std::move(listener.socket)};
  if (server.oauth.redirect_host == "localhost") port.reserved = TRY(reserve_ipv6_loopback(listener.port));
  return port;
}

Result<AuthorizationResponse> await_response(const Spawner& spawner, Fd listener, int input,
                                             const PendingLogin& pending) {
  const net::Url redirect = TRY(net::parse_url(pending.redirect_uri));
  std::signal(SIGPIPE, SIG_IGN);
  // In the background, reading the terminal then fails instead of stopping this process.
  std::signal(SIGTTIN, SIG_IGN);
  const std::unique_ptr<EventLoop> loop = TRY(EventLoop::create());
  ipc::Channel channel = TRY(spawner.start_redirect_listener(std::move(listener), redirect.path));
  TRY(channel.limit_stalls());
  RedirectWait wait(*loop, std::move(channel), input, pending);
  loop->run();
  spawner.stop();
  return wait.outcome();
}

bool open_browser(const std::string& url, const Environment& users) {
  Strings kept;
  for (const std::string_view variable : users.all()) {
    if (auto rest = without_paths_into(variable, users.distrusted())) kept.push_back(*std::move(rest));
  }
  std::vector<char*> variables(kept.size() + 1);
  std::ranges::transform(kept, variables.begin(), [](std::string& variable) { return variable.data(); });
  const Environment environment(variables.data());
  const Strings words = browser_command(url, environment);
  const auto program = words.empty() ? std::nullopt : find_program(words.front(), environment.get("PATH"));
  if (!program || leads_through(*program, users.distrusted())) return false;
  auto starter = fork_process({}, [&] { return become_browser(*program, words, variables.data()); });
  return starter && starter->wait().shell_code() == 0;
}

}  // namespace bulkhead::auth
