// The Helm chart, against a real API server. `./dev cluster` runs its pods.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";

import { Kubernetes, chart } from "../support/kubernetes.js";

const entry = 'version = 1\n[servers.a]\ncommand = ["a"]\n';
const issuer = '[auth]\nissuer = "https://login.example.com"\n';
const somewhere = { to: [{ ipBlock: { cidr: "192.0.2.0/24" } }] };
const least = { image: { repository: "registry.example.com/bulkhead" }, policy: entry };
const shared = {
  ...least,
  replicas: 3,
  policy: entry + issuer,
  state: { existingSecret: "state" },
  networkPolicy: { database: somewhere, issuer: somewhere },
};

test("the chart refuses values that cannot work", async (t) => {
  const world = new Kubernetes(t);
  const render = (values) => world.helm(["template", "bulkhead", chart], values);
  for (const values of [least, shared]) {
    const { code, stdout } = await world.helm(["lint", "--strict", chart], values);
    assert.equal(code, 0, stdout);
    assert.equal((await render(values)).code, 0);
  }
  for (const [values, reason] of [
    [{ policy: entry }, /image.repository/],
    [{ ...least, policy: "" }, /--set-file policy=/],
    [{ ...least, policy: "policy.toml" }, /not TOML; give a file with --set-file/],
    [{ ...least, replicas: 2 }, /Several replicas need shared state/],
    [{ ...least, autoscaling: { enabled: true } }, /Several replicas need shared state/],
    [{ ...least, replicaCount: 3 }, /replicaCount/],
    [{ ...least, sandbox: { procMount: "Unmasked" } }, /hostUsers=false/],
    [{ ...least, sandbox: { isolation: "landlock" } }, /the entry a cannot start/],
    [{ ...shared, policy: entry }, /a token of its own/],
    [{ ...shared, persistence: { existingClaim: "home" } }, /cannot share a home/],
    [{ ...shared, networkPolicy: { issuer: somewhere } }, /cut off the database/],
    [{ ...shared, networkPolicy: { database: somewhere } }, /cut off the issuer/],
  ]) {
    const { code, stderr } = await render(values);
    assert.equal(code, 1);
    assert.match(stderr, reason);
  }
});

test("the chart's version is bulkhead's, and its AppArmor profile compiles", async (t) => {
  const world = new Kubernetes(t);
  const version = (await world.run(["--version"])).stdout.trim().split(" ")[1];
  assert.ok(world.read(path.join(chart, "Chart.yaml")).includes(`\nversion: ${version}\nappVersion: "${version}"\n`));
  await world.must("/usr/sbin/apparmor_parser", [
    "--skip-kernel-load",
    "--skip-cache",
    path.join(chart, "node/apparmor"),
  ]);
});

test("the chart on an API server that enforces Pod Security", async (t) => {
  const world = new Kubernetes(t);
  await world.startApiServer();
  for (const level of ["restricted", "baseline", "privileged"]) await world.makeNamespace(level);
  const podOf = async (namespace) => (await world.get(namespace, "deployment/bulkhead")).spec.template.spec;
  const admit = (namespace, spec) =>
    world.tryKubectl(["create", "--dry-run=server", "-f-"], {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { name: "a", namespace },
      spec,
    });

  // As an editor on Windows saves it, with text that means something to YAML and to Helm.
  const policy = `\ufeff${shared.policy}[serve.limits]\ndrain_seconds = 1_00 # é: {{ .Values }}\n`.replaceAll(
    "\n",
    "\r\n",
  );
  const warnings = await world.install("restricted", {
    ...shared,
    policy,
    lock: "{}",
    managedPolicy: "version = 1",
    tls: { existingSecret: "tls" },
    ingress: { enabled: true, host: "mcp.example.com", tlsSecret: "tls" },
    metrics: { enabled: true },
    autoscaling: { enabled: true },
    sandbox: { hostUsers: false, appArmorProfile: "bulkhead-container" },
  });
  const pod = await podOf("restricted");

  await t.test("every part installs, and the policy arrives as it was saved", async () => {
    assert.equal(warnings, "");
    const { items } = await world.get(
      "restricted",
      "configmap,service,ingress,hpa,pdb",
      "-l",
      "app.kubernetes.io/name=bulkhead",
    );
    assert.equal(items.length, 5);
    assert.deepEqual(items[0].data, { "policy.toml": policy, "policy.lock": "{}", "managed.toml": "version = 1" });
    assert.ok(pod.containers[0].args.includes("--url=https://mcp.example.com"));
    assert.equal(pod.terminationGracePeriodSeconds, 5 + 100 + 15);
    assert.equal(pod.automountServiceAccountToken, false);
  });

  await t.test("the restricted level admits its pod, and refuses the same pod when privileged", async () => {
    assert.equal((await admit("restricted", pod)).code, 0);
    const privileged = { ...pod, containers: [{ ...pod.containers[0], securityContext: { privileged: true } }] };
    assert.match((await admit("restricted", privileged)).stderr, /violates PodSecurity.*privileged/);
    assert.equal((await admit("privileged", privileged)).code, 0);
  });

  await t.test("the link is open only between replicas, and every way out names its peer", async () => {
    const { podSelector, ingress, egress } = (await world.get("restricted", "networkpolicy/bulkhead")).spec;
    const ports = (rules) => rules.flatMap((rule) => rule.ports.map(({ port }) => port));
    assert.deepEqual(
      [ports(ingress), ports(egress)],
      [
        [8808, 8809],
        [8809, 53, 53, 5432, 443],
      ],
    );
    assert.deepEqual([ingress[1].from, egress[0].to], [[{ podSelector }], [{ podSelector }]]);
    assert.ok(egress.every((rule) => rule.to.length > 0));
  });

  await t.test("an unmasked /proc takes the privileged level in this version of Kubernetes", async () => {
    await world.install("privileged", { ...least, sandbox: { hostUsers: false, procMount: "Unmasked" } });
    const unmasked = await podOf("privileged");
    assert.equal((await admit("privileged", unmasked)).code, 0);
    for (const level of ["baseline", "restricted"]) assert.match((await admit(level, unmasked)).stderr, /procMount/);
  });

  await t.test("one replica with local state upgrades to three, and back", async () => {
    const ownMap = { image: least.image, existingConfigMap: { name: "mine" }, persistence: { existingClaim: "home" } };
    for (const values of [least, shared, ownMap]) await world.install("baseline", values);
  });
});
