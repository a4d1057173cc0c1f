#include "lib/sandbox/privileges.h"

#include <linux/capability.h>
#include <linux/keyctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace bulkhead::sandbox {

Result<> drop_privileges(uint32_t kept) {
  if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return fail_errno("set no_new_privs");
  // This ends at the last capability, or at once without CAP_SETPCAP. no_new_privs holds either way.
  for (int capability = 0; ::prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;) ++capability;
  return use_capabilities(0, kept);
}

Result<> use_capabilities(uint32_t in_force, uint32_t kept) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> sets{{{.effective = in_force, .permitted = kept}}};
  if (::syscall(SYS_capset, &header, sets.data()) != 0) return fail_errno("drop capabilities");
  return {};
}

Result<> leave_session() {
  if (::setsid() < 0) return fail_errno("leave the terminal");
  // Containers refuse this call and the key quota may be spent. The filter refuses every key call anyway.
  ::syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, nullptr);

  sigset_t all;
  ::sigfillset(&all);
  if (::sigprocmask(SIG_SETMASK, &all, nullptr) != 0) return fail_errno("block signals");
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  return {};
}

}  // namespace bulkhead::sandbox
