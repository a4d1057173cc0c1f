#include "lib/sandbox/confine_self.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <array>

#include "lib/base/files.h"
#include "lib/base/paths.h"
#include "lib/sandbox/landlock.h"
#include "lib/sandbox/privileges.h"
#include "lib/sandbox/seccomp.h"

namespace bulkhead::sandbox {
namespace {

// The resolver loads modules from among the libraries.
constexpr std::array kReadToDial = {"/usr",
                                    "/lib",
                                    "/lib64",
                                    "/nix/store",
                                    "/etc/ld.so.cache",
                                    "/etc/localtime",
                                    "/etc/hosts",
                                    "/etc/host.conf",
                                    "/etc/resolv.conf",
                                    "/etc/nsswitch.conf",
                                    "/etc/gai.conf",
                                    "/etc/services",
                                    "/etc/mdns.allow",
                                    "/var/lib/libvirt/dnsmasq",
                                    "/run/systemd/resolve",
                                    "/run/resolvconf",
                                    "/etc/ssl/certs",
                                    "/etc/ssl/cert.pem",
                                    "/etc/ssl/openssl.cnf",
                                    "/etc/ca-certificates",
                                    "/etc/pki/ca-trust",
                                    "/etc/pki/tls/certs",
                                    "/etc/pki/tls/cert.pem",
                                    "/etc/crypto-policies",
                                    "/var/lib/ca-certificates"};

// Where the daemons behind name service modules listen. Landlock governs sockets from ABI 9 on.
constexpr std::array kNameDaemons = {"/run/avahi-daemon", "/run/systemd/resolve", "/run/nscd",
                                     "/run/nslcd",        "/run/samba/winbindd",  "/var/lib/sss/pipes"};

Result<> restrict_to_reading(Rights rights, const Strings& readable) {
  Ruleset rules = TRY(Ruleset::create());
  if (rights == Rights::name_service) {
    for (const char* path : kNameDaemons) TRY(rules.allow_if_present(path, Ruleset::kConnect));
  }
  for (const char* path : kReadToDial) TRY(rules.allow_if_present(path, Ruleset::kRead));
  // A rule follows a file, not its name, and network managers replace this one. Root would see too much of
  // /etc.
  const std::string resolver = parent_path(real_path("/etc/resolv.conf").value_or("/etc/resolv.conf"));
  if (resolver != "/" && (resolver != "/etc" || ::geteuid() != 0))
    TRY(rules.allow_if_present(resolver, Ruleset::kRead));

  for (const std::string& path : readable) TRY(rules.allow_if_present(path, Ruleset::kRead));
  return rules.enforce();
}

Result<> keep_only(Rights rights, const Strings& readable) {
  // No core file, and no other process of the user's, gets this one's memory.
  if (::prctl(PR_SET_DUMPABLE, 0) != 0) return fail_errno("make this process undumpable");
  TRY(drop_privileges(rights == Rights::files ? kTracing | kSearching : 0));
  // Landlock would keep a broker from reading its sandbox's memory. The sandbox's root confines it instead.
  if (rights != Rights::descriptors && rights != Rights::files) TRY(restrict_to_reading(rights, readable));
  return filter_calls(rights);
}

}  // namespace

Result<> confine_self(Rights rights, const Strings& readable) {
  if (auto taken = keep_only(rights, readable); !taken) return fail_as(Fault::no_sandbox, taken.error());
  return {};
}

}  // namespace bulkhead::sandbox
