#include <algorithm>

#include "host/container/harden.h"
#include "lib/base/paths.h"
#include "lib/net/host_grant.h"
#include "lib/net/url.h"
#include "model/launcher/launched_code.h"
#include "tools/audit/audit_checks.h"

namespace bulkhead::audit {
namespace {

constexpr Rule kShellWrapper{"shell-wrapper", Pattern::filesystem, 5, "A shell starts the server"};
constexpr Rule kEngineSocket{"engine-socket", Pattern::filesystem, 2,
                             "The server can reach a container engine"};
constexpr Rule kHostMount{"host-mount", Pattern::filesystem, 2,
                          "The container mounts sensitive parts of the host"};
constexpr Rule kContainerPrivilege{"container-privilege", Pattern::runtime_bridge, 2,
                                   "The container's walls are weakened"};
constexpr Rule kOpenEndpoint{"open-endpoint", Pattern::authentication, 7,
                             "The endpoint may be open to anyone who can reach it"};
constexpr Rule kOldTransport{"old-transport", Pattern::authentication, 7,
                             "The HTTP+SSE transport puts the session id in the URL"};

void check_shell(AuditedServer& audited) {
  const Strings& words = audited.entry.command();
  const auto found = launcher::find_shell_script(words);
  if (!found) return;
  const std::string& script = words[found->option + 1];
  const bool downloads = (script.contains("curl ") || script.contains("wget ")) &&
                         (script.contains('|') || script.contains("$(") || script.contains("<("));
  const bool confined = audited.server.confined;
  audited.add(
      kShellWrapper,
      downloads ? (confined ? Level::high : Level::critical) : (confined ? Level::low : Level::medium),
      fmt::format("`{} {}` {}", file_name(words[found->shell]), words[found->option],
                  downloads ? "downloads code and runs it at every start"
                            : "hides which program runs, and reads any value put into its script as code"),
      "Name the server's program and its arguments directly.");
}

void check_container(AuditedServer& audited, const Caller& caller) {
  const auto line = container::parse_run_line(audited.entry.command());
  if (!line) {
    return audited.add(kContainerPrivilege, Level::medium,
                       "Its options could not be checked: " + line.error().message,
                       "Simplify the command to a plain `run`.");
  }
  for (const container::Risk& risk : container::find_risks(*line, container::describe_host(caller))) {
    const policy::Container* entry = audited.entry.container();
    if (audited.server.confined && (entry == nullptr || std::ranges::count(entry->allow, risk.name) == 0))
      continue;  // harden() refuses to start it, so the risk cannot arise.
    const bool is_root =
        risk.name == "engine-socket" || risk.name == "root-mount" || risk.name == "privileged";
    audited.add(risk.name == "engine-socket"    ? kEngineSocket
                : risk.name.ends_with("-mount") ? kHostMount
                                                : kContainerPrivilege,
                is_root ? Level::critical : Level::high, "The container " + risk.what,
                "Remove that option, or narrow it to what the server needs.");
  }
  if (!line->image.empty() && !line->image.front().contains("@sha256:")) {
    audited.add(kUnpinnedImage, Level::medium, line->image.front() + " is named by a tag",
                "Name it by its digest: IMAGE@sha256:DIGEST.");
  }
}

void check_url(AuditedServer& audited, std::string_view text, bool has_credentials) {
  if (!equal_ignoring_case(text.substr(0, 7), "http://")) return;
  const auto url = net::parse_url(text);
  const std::string host = url ? url->host : "its host";
  if (!url || !net::is_loopback_host(url->host)) {
    audited.add(
        kPlainHttp, Level::high,
        fmt::format(
            "It reaches {} over http, where anyone on the path can read and change its tools and credentials",
            host),
        "Use an https URL.");
  } else if (!has_credentials) {
    audited.add(
        kOpenEndpoint, Level::medium,
        fmt::format("No credential is configured for {}, which local programs and web pages can reach too",
                    net::format_host_port(host, url->port)),
        "Run the server over stdio, or behind `bulkhead serve`, which requires a token.");
  }
}

}  // namespace

void check_launch(AuditedServer& audited, const Caller& caller) {
  const policy::Entry& entry = audited.entry;
  if (container::is_engine_command(entry.command())) {
    check_container(audited, caller);
  } else {
    check_shell(audited);
  }
  if (const policy::Remote* remote = entry.remote()) {
    check_url(audited, remote->url,
              !remote->headers.empty() || !entry.secrets.empty() || remote->oauth != policy::OAuthClient());
    if (remote->transport == "sse")
      audited.add(kOldTransport, Level::low, "Its transport is sse, whose session URLs end up in logs",
                  "Use the server's Streamable HTTP endpoint.");
  }
  for (const std::string& word : entry.command()) {
    check_url(audited, word, true);
    if (!audited.server.confined && (word.starts_with("0.0.0.0") || word.ends_with("=0.0.0.0"))) {
      audited.add(kOpenEndpoint, Level::high, "It is told to listen on every interface (0.0.0.0)",
                  "Listen on 127.0.0.1, or use `bulkhead serve`.");
    }
  }
  for (const std::string& socket : entry.sockets) {
    const std::string_view name = file_name(socket);
    if (name.starts_with("docker") || name.starts_with("podman") || name.starts_with("containerd")) {
      audited.add(kEngineSocket, Level::critical,
                  fmt::format("`sockets` grants {}, which is as good as no sandbox", socket),
                  "Remove it from `sockets`.");
    }
  }
}

}  // namespace bulkhead::audit
