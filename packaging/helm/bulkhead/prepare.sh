#!/bin/sh
# A pod's first step: prepare.sh namespaces|landlock
set -eu
given=/run/bulkhead/policy
config=$HOME/.config/bulkhead
umask 077

# The lock is written beside the policy, so the policy is linked into a folder that can be written.
mkdir -p "$config"
ln -sf "$given/policy.toml" "$config/policy.toml"

# On a volume that lasts, approvals stay until the given lock changes.
if [ -e "$given/policy.lock" ] && ! cmp -s "$given/policy.lock" "$config/given.lock"; then
  cat "$given/policy.lock" >"$config/policy.lock"
  cat "$given/policy.lock" >"$config/given.lock"
fi

# Where no sandbox can be built, the pod never becomes ready, and its status says why.
[ "$1" = landlock ] || exec bulkhead doctor
printf 'version = 1\n[servers.check]\ncommand = ["true"]\nisolation = "landlock"\n' >/tmp/check.toml
XDG_STATE_HOME=/tmp/check bulkhead exec --policy /tmp/check.toml check -- true
rm -rf /tmp/check*
