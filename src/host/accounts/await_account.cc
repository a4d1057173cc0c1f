#include "host/accounts/await_account.h"

#include <chrono>
#include <set>
#include <string>
#include <utility>
#include <variant>

#include "confined/stand_in/stand_in_process.h"
#include "host/accounts/user_accounts.h"
#include "host/monitor/change_watch.h"
#include "host/policy_file/load.h"
#include "host/secrets/account.h"
#include "host/secrets/sealed.h"
#include "lib/sandbox/spawn_confined.h"
#include "model/policy/parse_policy.h"

namespace bulkhead::accounts {
namespace {

constexpr std::chrono::seconds kTimeToFlush{5};

Result<bool> has_credentials(const policy::Entry& entry, const Caller& caller) {
  if (!secrets::uses_account(entry, caller)) return true;
  const auto look = [&]() -> Result<std::pair<bool, std::monostate>> {
    return std::pair{TRY(view_of(entry, caller)).is_complete(), std::monostate()};
  };
  return TRY(secrets::seal<bool, std::monostate>(look)).open;
}

// False if the stand-in ended first.
Result<bool> await_credentials(policy::Entry entry, const Caller& caller, const Process& stand_in) {
  const auto loop = TRY(EventLoop::create());
  bool supplied = false;
  std::function<void()> look;
  monitor::ChangeWatch files(*loop, [&](const std::set<std::string>&) { look(); });
  look = [&] {
    if (const auto policy = policy::load(caller)) {
      if (const policy::Entry* edited = policy::listed_entry(*policy, entry.name)) entry = *edited;
    }
    Strings paths = secrets::source_files(entry, caller);
    paths.push_back(caller.policy_file);
    files.follow(paths);
    supplied = has_credentials(entry, caller).value_or(false);
    if (supplied) loop->stop();
  };
  const Timer first_look(*loop, Clock::duration(), look);
  const Watch ended(*loop, stand_in.fd(), Watch::kRead, [&](uint32_t) { loop->stop(); });
  loop->run();
  return supplied;
}

}  // namespace

// If the account cannot be read, the entry's start fails too, and tells the client why.
bool lacks_credentials(const policy::Entry& entry, const Caller& caller) {
  return !has_credentials(entry, caller).value_or(true);
}

Result<int> serve_once_supplied(policy::Entry entry, const Caller& caller, int input, int output,
                                const std::function<Result<int>(int input, int output)>& serve) {
  Pipe to_gate = TRY(make_pipe());
  Pipe from_gate = TRY(make_pipe());
  Pipe supplied = TRY(make_pipe());
  const stand_in::Invitation invitation{entry.name, secrets::account_page(entry, caller)};
  Process stand_in;
  {
    stand_in::Pipes pipes{.from_gate = std::move(from_gate.read),
                          .to_gate = std::move(to_gate.write),
                          .supplied = std::move(supplied.read)};
    pipes.from_client = TRY(duplicate(input));
    pipes.to_client = TRY(duplicate(output));
    const std::vector keep{pipes.from_client.get(), pipes.to_client.get(), pipes.from_gate.get(),
                           pipes.to_gate.get(), pipes.supplied.get()};
    const auto run = [&] { return stand_in::run_stand_in(invitation, std::move(pipes)) ? 0 : 1; };
    stand_in = TRY(sandbox::spawn_confined(sandbox::Role::gate, {.keep = keep}, {.run = run}));
  }
  if (!TRY(await_credentials(std::move(entry), caller, stand_in))) return 0;
  supplied.write.close();
  Result<int> outcome = serve(to_gate.read.get(), from_gate.write.get());
  from_gate.write.close();
  stand_in.wait_for(kTimeToFlush);
  return outcome;
}

}  // namespace bulkhead::accounts
