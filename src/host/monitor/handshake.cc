#include "host/monitor/handshake.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "confined/gate/listing.h"
#include "confined/gate/peer.h"
#include "host/monitor/monitor.h"
#include "lib/base/process.h"
#include "model/mcp/revisions.h"

namespace bulkhead::monitor {
namespace {

constexpr std::string_view kClientInfo = R"({"name":"bulkhead","version":"1"})";

// A client that greets in either era, and lists. What it reads has been through a gate.
class Greeter {
 public:
  Greeter(EventLoop& loop, Fd input, Fd output, Clock::duration patience)
      : loop_(loop),
        patience_(patience),
        peer_(loop, std::move(input), std::move(output), policy::Limits().message, "the gate"),
        requests_(loop, [this](const mcp::Message& message) { peer_.send(message); }) {
    peer_.listen({.on_message = [this](mcp::Message message) { take(std::move(message)); },
                  .on_refused = [](const std::string&) {},
                  .on_input_end = [this] { loop_.stop(); },
                  .on_output_change = [] {}});
  }

  Result<Greeting> run() {
    const std::string legacy =
        fmt::format(R"({{"protocolVersion":"2025-11-25","capabilities":{{}},"clientInfo":{}}})", kClientInfo);
    requests_.request("initialize", legacy, patience_, [this](const Result<mcp::Message>& answer) {
      if (!answer) return greet_modern();
      peer_.send(gate::own_message(mcp::make_notification("notifications/initialized", "")));
      list(answer->result()["capabilities"]);
    });
    loop_.run();
    peer_.close_output();
    if (done_) return greeting_;
    return fail("{}", first_error_.empty() ? "the server gave no answer" : first_error_);
  }

 private:
  void greet_modern() {
    meta_ = fmt::format(
        R"({{"{}":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{{}},"io.modelcontextprotocol/clientInfo":{}}})",
        mcp::kRevisionMeta, kClientInfo);
    requests_.request("server/discover", fmt::format(R"({{"_meta":{}}})", meta_), std::chrono::seconds(30),
                      [this](const Result<mcp::Message>& answer) {
                        answer ? list(answer->result()["capabilities"]) : loop_.stop();
                      });
  }

  void list(json::Value capabilities) {
    first_error_.clear();
    const auto finish = [this](bool listed) {
      done_ = listed;
      loop_.stop();
    };
    const auto list_tools = [this, finish, has_tools = static_cast<bool>(capabilities["tools"])] {
      if (!has_tools) return finish(true);
      gate::fetch_listing(requests_, "tools", meta_, [this, finish](const Result<gate::Listing>& listing) {
        if (!listing) return finish(false);
        for (const json::Value tool : listing->definitions)
          greeting_.tools.push_back(visible(tool["name"].text(), 200));
        finish(true);
      });
    };
    if (!capabilities["prompts"]) return list_tools();
    gate::fetch_listing(requests_, "prompts", meta_,
                        [list_tools](const Result<gate::Listing>&) { list_tools(); });
  }

  void take(mcp::Message message) {
    if (message.is_request()) {
      return peer_.send(gate::own_message(
          mcp::make_error(message.id().raw(), mcp::error_code::kUnknownMethod, "not supported")));
    }
    if (message.kind() == mcp::Message::Kind::error && first_error_.empty()) {
      first_error_ = visible(message.error()["message"].text(), 3000);
      if (first_error_.starts_with("bulkhead: ")) first_error_.erase(0, 10);
    }
    if (message.is_answer()) requests_.take(message);
  }

  EventLoop& loop_;
  Clock::duration patience_;
  gate::Peer peer_;
  gate::OwnRequests requests_;
  std::string meta_;
  std::string first_error_;
  Greeting greeting_;
  bool done_ = false;
};

Result<Process> start_monitor(const Order& order, Program program) {
  // A new program where there is a name to give it: this process may hold other servers' tokens.
  if (!order.entry.ad_hoc && !order.observed) {
    const std::string workspace = order.workspace.empty() ? order.caller.working_folder : order.workspace;
    program.arguments = {order.caller.executable,  "run",         order.entry.name, "--policy",
                         order.caller.policy_file, "--workspace", workspace};
    program.working_folder = order.caller.working_folder;
    return start_program(program, order.caller.environment);
  }
  return fork_process({program.input, program.output, program.errors}, [&] {
    ::dup2(program.errors, STDERR_FILENO);
    return serve_entry(order, program.input, program.output).value_or(1);
  });
}

}  // namespace

Result<Greeting> greet(const Order& order, int errors, std::chrono::seconds patience) {
  Pipe inward = TRY(make_pipe());
  Pipe outward = TRY(make_pipe());
  const Fd log = TRY(errors >= 0 ? duplicate(errors) : open_file("/dev/null", O_WRONLY));
  Process monitor = TRY(
      start_monitor(order, {.input = inward.read.get(), .output = outward.write.get(), .errors = log.get()}));
  inward.read.close();
  outward.write.close();
  TRY(set_nonblocking(inward.write.get()));
  TRY(set_nonblocking(outward.read.get()));
  std::signal(SIGPIPE, SIG_IGN);

  const auto loop = TRY(EventLoop::create());
  Result<Greeting> greeting =
      Greeter(*loop, std::move(outward.read), std::move(inward.write), patience).run();
  monitor.wait_for(std::chrono::seconds(8));
  return greeting;
}

}  // namespace bulkhead::monitor
