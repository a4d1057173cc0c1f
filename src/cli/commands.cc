#include "cli/command.h"
#include "cli/shared_state.h"

namespace bulkhead::cli {

// Each is defined in its NAME_command.cc.
Command wrap_command();
Command unwrap_command();
Command status_command();
Command run_command();
Command exec_command();
Command agent_command();
Command hook_command();
Command allow_command();
Command approve_command();
Command learn_command();
Command secret_command();
Command login_command();
Command serve_command();
Command state_command();
Command audit_command();
Command verify_command();
Command doctor_command();
Command log_command();
Command changes_command();
Command undo_command();
Command console_command();
Command managed_command();
Command generate_command();

std::vector<Command> all_commands() {
  return {wrap_command(),
          unwrap_command(),
          with_shared_state(status_command()),
          run_command(),
          exec_command(),
          agent_command(),
          hook_command(),
          with_shared_state(allow_command()),
          with_shared_state(approve_command()),
          learn_command(),
          with_shared_state(secret_command()),
          with_shared_state(login_command()),
          with_shared_state(serve_command()),
          with_shared_state(state_command()),
          audit_command(),
          verify_command(),
          doctor_command(),
          log_command(),
          changes_command(),
          undo_command(),
          console_command(),
          managed_command(),
          generate_command()};
}

}  // namespace bulkhead::cli
