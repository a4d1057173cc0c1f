// A real Kubernetes API server, with kubectl and helm for it.
import assert from "node:assert/strict";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { World, root } from "./world.js";

export const chart = path.join(root, "packaging/helm/bulkhead");
export const kubernetesProgram = (name) => path.join(root, ".tools/kubernetes/bin", name);

// As `eventually`, for checks that start a program.
export async function slowly(check, seconds = 300) {
  for (const deadline = Date.now() + seconds * 1000; ; await sleep(1000)) {
    const value = await check();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`never came true: ${check}`);
  }
}

async function freePort() {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

export class Kubernetes extends World {
  daemons = new Map();
  kubeconfig = this.path("kubeconfig");

  // Runs to the end, and returns what it printed.
  async must(program, args, options) {
    const { code, stdout, stderr } = await this.run(args, { program, ...options });
    assert.equal(code, 0, `${program} ${args.join(" ")}\n${stdout}${stderr}`);
    return stdout;
  }

  startDaemon(program, args, options) {
    const child = this.spawn(args, { program, stdio: ["ignore", "ignore", "pipe"], ...options });
    this.daemons.set(path.basename(program), child);
    return child;
  }

  // Waits for `check`, and fails at once if a daemon has ended.
  until(check, seconds) {
    return slowly(() => {
      for (const [name, child] of this.daemons)
        assert.equal(child.exitCode, null, `${name} ended:\n${child.stderrText.slice(-3000)}`);
      return check();
    }, seconds);
  }

  async startApiServer(serviceAddresses = "203.0.113.0/24") {
    const [client, peer, port] = [await freePort(), await freePort(), await freePort()];
    const etcd = `http://127.0.0.1:${client}`;
    this.startDaemon(kubernetesProgram("etcd"), [
      `--data-dir=${this.path("etcd")}`,
      `--listen-client-urls=${etcd}`,
      `--advertise-client-urls=${etcd}`,
      `--listen-peer-urls=http://127.0.0.1:${peer}`,
    ]);
    const token = randomUUID();
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const key = this.write("accounts.pem", privateKey.export({ type: "sec1", format: "pem" }));
    this.startDaemon(kubernetesProgram("kube-apiserver"), [
      `--etcd-servers=${etcd}`,
      `--secure-port=${port}`,
      "--bind-address=127.0.0.1",
      "--advertise-address=127.0.0.1",
      "--endpoint-reconciler-type=none",
      `--cert-dir=${this.path("certificates")}`,
      `--token-auth-file=${this.write("tokens.csv", `${token},admin,admin,system:masters`)}`,
      `--service-account-key-file=${key}`,
      `--service-account-signing-key-file=${key}`,
      "--service-account-issuer=https://kubernetes.test",
      `--service-cluster-ip-range=${serviceAddresses}`,
      "--kubelet-preferred-address-types=InternalIP",
      // So that only Pod Security admission stands between a privileged pod and the cluster.
      "--allow-privileged",
      "--disable-admission-plugins=ServiceAccount",
    ]);
    const certificate = this.path("certificates/apiserver.crt");
    const server = { server: `https://127.0.0.1:${port}`, "certificate-authority": certificate };
    const configuration = {
      apiVersion: "v1",
      kind: "Config",
      clusters: [{ name: "test", cluster: server }],
      users: [{ name: "test", user: { token } }],
      contexts: [{ name: "test", context: { cluster: "test", user: "test" } }],
      "current-context": "test",
    };
    this.env.KUBECONFIG = this.write(this.kubeconfig, JSON.stringify(configuration), 0o600);
    await this.until(
      async () => fs.existsSync(certificate) && (await this.tryKubectl(["get", "--raw=/readyz"])).code === 0,
    );
  }

  tryKubectl(args, input) {
    return this.run(args, { program: kubernetesProgram("kubectl"), input: input && JSON.stringify(input) });
  }

  kubectl(args, input) {
    return this.must(kubernetesProgram("kubectl"), args, { input: input && JSON.stringify(input) });
  }

  async get(namespace, ...what) {
    return JSON.parse(await this.kubectl(["get", "--namespace", namespace, "--output=json", ...what]));
  }

  // One in which Pod Security admission enforces `level`.
  makeNamespace(name, level = name) {
    const labels = { "pod-security.kubernetes.io/enforce": level };
    return this.kubectl(["create", "-f-"], { apiVersion: "v1", kind: "Namespace", metadata: { name, labels } });
  }

  helm(args, values) {
    const file = this.write(`values-${randomUUID()}.json`, JSON.stringify(values));
    return this.run([...args, "--values", file], { program: kubernetesProgram("helm") });
  }

  // Installs or upgrades the release "bulkhead".
  async install(namespace, values) {
    const { code, stderr } = await this.helm(
      ["upgrade", "--install", "bulkhead", chart, "--namespace", namespace],
      values,
    );
    assert.equal(code, 0, stderr);
    return stderr;
  }
}
