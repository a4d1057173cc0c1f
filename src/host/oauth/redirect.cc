#include "host/oauth/redirect.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>

#include "lib/base/hash.h"
#include "lib/base/process.h"
#include "lib/http/http_server.h"

namespace bulkhead::auth {
namespace {

constexpr std::chrono::minutes kLoginTime{10};
constexpr size_t kLongestPaste = 64 << 10;

class RedirectWait {
 public:
  RedirectWait(EventLoop& loop, Fd listener, int input, std::string_view state, const Provider& provider)
      : loop_(loop),
        state_(state),
        provider_(provider),
        input_(input),
        server_(
            loop, std::move(listener), {.connections = 32},
            [this](const http::Request& request, const http::Reply& reply) { on_request(request, reply); }),
        paste_watch_(loop, input, Watch::kRead, [this](uint32_t) { on_input(); }),
        timer_(loop, kLoginTime, [&loop] { loop.stop(); }) {}

  Result<std::string> outcome() const {
    if (outcome_) return *outcome_;
    return fail("nobody finished the login within {} minutes", kLoginTime.count());
  }

 private:
  bool take(std::string_view query) {
    const auto code = read_redirect(query, state_, provider_);
    if (outcome_ || (code && !*code)) return false;
    outcome_ = code ? Result<std::string>(**code) : Failure(code.error());
    loop_.stop();
    return true;
  }

  void on_request(const http::Request& request, const http::Reply& reply) {
    if (request.head.path() != kRedirectPath || !take(request.head.query())) {
      return reply.send(http::text_response(404, "This is not the answer that bulkhead is waiting for."));
    }
    reply.send(*outcome_ ? http::text_response(200, "bulkhead has the answer. You can close this page.")
                         : http::text_response(400, "The login failed. The terminal says why."));
  }

  void on_input() {
    std::array<char, 4096> buffer{};
    const ssize_t count = ::read(input_, buffer.data(), buffer.size());
    if (count <= 0) paste_watch_.cancel();
    for (const char c : count > 0 ? std::string_view(buffer.data(), count) : "\n") {
      if (c == '\n') take_pasted(std::exchange(pasted_, {}));
      if (c != '\n' && pasted_.size() < kLongestPaste) pasted_ += c;
    }
  }

  void take_pasted(std::string_view line) {
    line = trim(line.substr(0, line.find('#')));
    if (line.empty() || outcome_ || take(line.substr(line.find('?') + 1))) return;
    say("that is not the answer to this login: paste the whole address of the page that the browser ended "
        "on");
  }

  EventLoop& loop_;
  std::string_view state_;
  const Provider& provider_;
  int input_;
  std::string pasted_;
  std::optional<Result<std::string>> outcome_;
  http::Server server_;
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
int become_browser(const std::string& program, Strings words, const Environment& environment) {
  if (const pid_t pid = ::fork(); pid != 0) return pid < 0 ? 1 : 0;
  ::setsid();
  std::signal(SIGPIPE, SIG_DFL);
  const int null = ::open("/dev/null", O_RDWR | O_CLOEXEC);
  for (int stream = 0; stream < 3; ++stream) ::dup2(null, stream);
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  return ::execve(program.c_str(), arguments.data(), environment.raw());
}

}  // namespace

Result<std::optional<std::string>> read_redirect(std::string_view query, std::string_view state,
                                                 const Provider& provider) {
  const net::Parameters parameters = net::decode_parameters(query);
  std::map<std::string, std::string> fields(parameters.begin(), parameters.end());
  const bool repeats = fields.size() != parameters.size();
  if (!equal_in_constant_time(fields["state"], state)) return std::nullopt;
  if (repeats) return fail("refused the answer to the login: it repeats a parameter");

  // Before anything else is believed, the error included.
  const auto issuer = fields.find("iss");
  if (issuer == fields.end() && provider.sends_issuer) {
    return fail("refused the answer to the login: it names no issuer, though {} promises to (RFC 9207)",
                provider.issuer);
  }
  if (issuer != fields.end() && issuer->second != provider.issuer) {
    return fail("refused the answer to the login: it comes from \"{}\", not from {} (RFC 9207)",
                visible(issuer->second, 200), provider.issuer);
  }
  if (fields.contains("error") || fields["code"].empty()) {
    return fail("{} did not allow the login: {} {}", provider.issuer, visible(fields["error"], 100),
                visible(fields["error_description"], 200));
  }
  return fields["code"];
}

Result<std::string> await_code(http::Listener listener, int input, std::string_view state,
                               const Provider& provider) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGTTIN,
              SIG_IGN);  // In the background, reading the terminal then fails instead of stopping us.
  const std::unique_ptr<EventLoop> loop = TRY(EventLoop::create());
  RedirectWait wait(*loop, std::move(listener.socket), input, state, provider);
  loop->run();
  return wait.outcome();
}

bool open_browser(const std::string& url, const Environment& environment) {
  const Strings words = browser_command(url, environment);
  const auto program = words.empty() ? std::nullopt : find_program(words.front(), environment.get("PATH"));
  if (!program) return false;
  auto starter = fork_process({}, [&] { return become_browser(*program, words, environment); });
  return starter && starter->wait().shell_code() == 0;
}

}  // namespace bulkhead::auth
