#pragma once

#include "model/policy/common_formats.h"
#include "model/policy/key_table.h"
#include "model/policy/nested_formats.h"
#include "model/policy/serve_settings.h"

// The keys of [serve]. See policy_keys.h.
namespace bulkhead::policy {

template <>
inline constexpr auto kKeys<ServeLimits> = key_table<ServeLimits>(
    {.before = begin_serve_limits}, key("header", &ServeLimits::header, Size{}, "A request's headers."),
    key("body", &ServeLimits::body, Size{}, "A request's body."),
    key("connections", &ServeLimits::connections, kCount, "Connections in all."),
    key("connections_per_address", &ServeLimits::connections_per_address, kCount,
        "Connections from one address."),
    key("request_seconds", &ServeLimits::request_seconds, kCount, "The time to send a request."),
    key("requests_per_minute", &ServeLimits::requests_per_minute, kCountOrZero,
        "For each user; 0 is no limit, and the default without [auth]."),
    key("failures_per_minute", &ServeLimits::failures_per_minute, kCountOrZero,
        "For each address; 0 is no limit."),
    key("open_requests", &ServeLimits::open_requests, kCount, "For each sandbox."),
    key("sandboxes", &ServeLimits::sandboxes, kCount, "Sandboxes in all."),
    key("sandboxes_per_user", &ServeLimits::sandboxes_per_user, kCount,
        "Sandboxes for each user; no limit by default without [auth]."),
    key("sessions_per_user", &ServeLimits::sessions_per_user, kCount,
        "Sessions for each user, with or without a running sandbox."),
    key("idle_seconds", &ServeLimits::idle_seconds, kCount, "Until an idle sandbox is stopped."),
    key("session_seconds", &ServeLimits::session_seconds, kCount, "Until an unused session ends."),
    key("state_seconds", &ServeLimits::state_seconds, kCount, "Request state's life."),
    key("task_seconds", &ServeLimits::task_seconds, kCount, "A task's life."),
    key("drain_seconds", &ServeLimits::drain_seconds, kCount, "The time to finish calls on shutdown."),
    key("lease_seconds", &ServeLimits::lease_seconds, Number{2, 600},
        "With shared state: until a silent replica's users move to another."),
    key("hops", &ServeLimits::hops, Number{1, 64}, "The gates that a call may pass."));

template <>
inline constexpr auto kKeys<ServeSettings> = key_table<ServeSettings>(
    {.after = check_serve}, key("listen", &ServeSettings::listen, Text{}, "ADDR:PORT"),
    key("url", &ServeSettings::url, Text{}, "The origin that clients use."),
    key("metrics", &ServeSettings::metrics, Text{}, "ADDR:PORT for /metrics."),
    key("tls_certificate", &ServeSettings::tls_certificate, Text{}, "A PEM file."),
    key("tls_key", &ServeSettings::tls_key, Text{}, "A PEM file."),
    key("servers", &ServeSettings::servers, List{}, "The entries to serve, as patterns."),
    key("hosts", &ServeSettings::hosts, List{}, "Further accepted Host names."),
    key("origins", &ServeSettings::origins, List{}, "The browser origins that may call."),
    key("unique_request_ids", &ServeSettings::unique_request_ids, Boolean{},
        "Refuse a request whose id was used before in its session."),
    key("limits", &ServeSettings::limits, Nested{}, "Limits on clients."),
    NotAKey{&ServeSettings::auth});  // [auth] is a key of the whole file.

}  // namespace bulkhead::policy
