import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import https from "node:https";
import { test } from "node:test";

import { SignJWT } from "jose";

import { makeKey } from "../support/issuer.js";
import { sendJson } from "../support/remote.js";
import { LegacyClient, bearer } from "../support/serve.js";
import { eventually } from "../support/world.js";
import { buildServersImage, nodeServer, podman, seccompProfile, serversImage } from "./image.js";
import { Node, nodeAddress, podAddresses } from "./node.js";

const url = "https://mcp.example.test";
const token = randomUUID();
const secretFile = { path: "/srv/data/secret.txt" };

const filesPolicy = (more = "") => `version = 1
  [servers.files]
  command = ${nodeServer("filesystem", "/")}
  ${more}
  [servers.granted]
  command = ${nodeServer("filesystem", "/")}
  read = ["/srv/data"]
  ${more}
`;

const [repository, tag] = serversImage.split(":");
const common = {
  image: { repository, tag, pullPolicy: "Never" },
  url,
  resources: { requests: { cpu: "10m", memory: "100Mi" } },
  volumes: [{ name: "data", configMap: { name: "data" } }],
  volumeMounts: [{ name: "data", mountPath: "/srv/data" }],
};
const single = { ...common, policy: filesPolicy(), token: { existingSecret: "token" }, preStopSeconds: 1 };

// One namespace, and the chart's release in it.
class Release {
  constructor(cluster, namespace) {
    Object.assign(this, { cluster, namespace });
  }

  static async make(t, cluster, level) {
    const release = new Release(cluster, `test-${randomUUID().slice(0, 8)}`);
    await cluster.makeNamespace(release.namespace, level);
    await release.create("Secret", "token", { stringData: { token } });
    await release.create("ConfigMap", "data", { data: { "secret.txt": "private" } });
    t.after(async () => {
      if (!t.passed) t.diagnostic(await release.report());
      await release.kubectl("delete", "deployments,pods", "--all", "--wait=false");
    });
    return release;
  }

  kubectl(verb, ...args) {
    return this.cluster.kubectl([verb, "--namespace", this.namespace, ...args]);
  }

  create(kind, name, rest) {
    const metadata = { name, namespace: this.namespace };
    return this.cluster.kubectl(["create", "-f-"], { apiVersion: "v1", kind, metadata, ...rest });
  }

  async report() {
    const logs = this.kubectl(
      "logs",
      "--selector=app.kubernetes.io/name=bulkhead",

      "--prefix",
      "--tail=20",
    );
    return `${await this.kubectl("events", "--types=Warning")}${await logs.catch(String)}`;
  }

  async install(values) {
    await this.cluster.install(this.namespace, values);
    await this.rolledOut();
  }

  async rolledOut() {
    await this.kubectl("rollout", "status", "deployment/bulkhead", "--timeout=240s");
    this.address = (await this.cluster.get(this.namespace, "service/bulkhead")).spec.clusterIP;
    await this.cluster.until(
      () =>
        fetch(`http://${this.address}:8808/readyz`).then(
          ({ ok }) => ok,
          () => false,
        ),
      60,
    );
  }

  async pods() {
    return (await this.cluster.get(this.namespace, "pods")).items;
  }

  exec(...command) {
    return this.kubectl("exec", "deployment/bulkhead", "--", ...command);
  }

  // Through the Service, which picks a pod anew for each connection.
  connect(server, credential = token) {
    const headers = { ...bearer(credential), host: new URL(url).host, connection: "close" };
    return new LegacyClient(`http://${this.address}:8808/mcp/${server}`, headers).start();
  }

  async checkConfinement(credential) {
    assert.equal(await call(await this.connect("granted", credential), "read_text_file", secretFile), "private");
    assert.match(
      await call(await this.connect("files", credential), "read_text_file", secretFile),
      /ENOENT|EACCES|not exist/,
    );
  }
}

async function call(client, name, args) {
  const reply = await client.request("tools/call", { name, arguments: args });
  return reply.said ?? `${reply.status} ${reply.text}`;
}

async function startDatabase(cluster) {
  const bin = `/usr/lib/postgresql/${fs.readdirSync("/usr/lib/postgresql").at(-1)}/bin`;
  const password = randomUUID();
  const script = `cd "$(mktemp -d)" && echo ${password} >password &&
    ${bin}/initdb -D data -U bulkhead -A scram-sha-256 --no-sync --pwfile password >&2 &&
    echo 'host all all ${podAddresses} scram-sha-256' >>data/pg_hba.conf && exec ${bin}/postgres -D data -h ${nodeAddress} -k ''`;
  const server = cluster.startDaemon("sh", ["-c", script], { uid: 65534, gid: 65534, cwd: "/" });
  await eventually(() => server.stderrText.includes("ready to accept connections"), 120);
  return `postgresql://bulkhead:${password}@${nodeAddress}/postgres`;
}

async function startPrivateIssuer(cluster) {
  const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=issuer -addext subjectAltName=IP:${nodeAddress}`;
  await cluster.must("openssl", [...request.split(" "), "-keyout", "key.pem", "-out", "cert.pem"]);
  const tls = { key: cluster.read("home/project/key.pem"), cert: cluster.read("home/project/cert.pem") };
  const [origin, key] = [`https://${nodeAddress}`, await makeKey()];
  const server = https.createServer(tls, ({ url: path }, response) =>
    sendJson(response, path === "/keys" ? { keys: [key.jwk] } : { issuer: origin, jwks_uri: `${origin}/keys` }),
  );
  await once(server.listen(443, nodeAddress), "listening");
  cluster.defer(() => server.close().closeAllConnections());
  const sign = (sub) =>
    new SignJWT({ iss: origin, aud: url, sub, scope: "mcp:files mcp:granted mcp:everything" })
      .setProtectedHeader({ alg: key.alg, kid: key.kid, typ: "at+jwt" })
      .setExpirationTime("1h")
      .sign(key.privateKey);
  return { origin, certificate: tls.cert, sign };
}

test("the chart's pods on a real node", async (t) => {
  const cluster = new Node(t);
  await buildServersImage(cluster);
  await cluster.must("podman", [...podman, "save", "--output=servers.tar", serversImage]);
  await cluster.start();
  await cluster.loadImage("servers.tar");
  const profiles = "/var/lib/kubelet/seccomp";
  cluster.write(`${profiles}/bulkhead.json`, fs.readFileSync(seccompProfile));

  await t.test(
    "three replicas keep users' sessions through a deleted pod, a rolling restart and an upgrade",
    async (t) => {
      const release = await Release.make(t, cluster, "restricted");
      const issuer = await startPrivateIssuer(cluster);
      await release.create("Secret", "state", { stringData: { url: await startDatabase(cluster), key: randomUUID() } });
      await release.create("ConfigMap", "ca", { data: { "ca.pem": issuer.certificate } });
      const theNode = { to: [{ ipBlock: { cidr: `${nodeAddress}/32` } }] };
      const policy = (more) => `${filesPolicy()}
      [servers.everything]
      command = ${nodeServer("everything")}
      ${more}
      [auth]
      issuer = "${issuer.origin}"`;
      const values = {
        ...common,
        replicas: 3,
        policy: policy(""),
        state: { existingSecret: "state" },
        networkPolicy: { database: theNode, issuer: theNode },
        env: [{ name: "SSL_CERT_FILE", value: "/run/ca/ca.pem" }],
        volumes: [...common.volumes, { name: "ca", configMap: { name: "ca" } }],
        volumeMounts: [...common.volumeMounts, { name: "ca", mountPath: "/run/ca" }],
      };
      await release.install(values);
      await release.checkConfinement(await issuer.sign("user0"));

      const clients = [];
      for (let user = 0; user < 6; ++user)
        clients.push(await release.connect("everything", await issuer.sign(`user${user}`)));
      // Calls in every session until `change` is done, and once more after it. Returns what went wrong.
      const failuresDuring = async (what, change) => {
        const failures = [];
        let calls = 0;
        let done = false;
        const echo = async (client) => {
          const message = `call ${++calls}`;
          const answer = await call(client, "echo", { message }).catch(String);
          if (answer !== `Echo: ${message}`) failures.push(answer);
        };
        const callers = clients.map(async (client) => {
          while (!done) await Promise.all([echo(client), new Promise((resolve) => setTimeout(resolve, 250))]);
          await echo(client);
        });
        await change().finally(() => (done = true));
        await Promise.all(callers);
        t.diagnostic(`${what}: ${calls} calls, ${failures.length} failed`);
        return failures;
      };
      const names = async () => (await release.pods()).map((pod) => pod.metadata.name);
      const replaced = async (old) => {
        await release.rolledOut();
        await cluster.until(async () => !(await names()).some((name) => old.includes(name)));
      };

      const deleteOne = async () => {
        const name = (await names())[0];
        await release.kubectl("delete", "pod", name);
        await replaced([name]);
      };
      assert.deepEqual(await failuresDuring("a deleted pod", deleteOne), []);

      const restart = async () => {
        const old = await names();
        await release.kubectl("rollout", "restart", "deployment/bulkhead");
        await replaced(old);
      };
      assert.deepEqual(await failuresDuring("a rolling restart", restart), []);

      // The disruption budget lets one pod go, and holds the second back.
      const evict = (name) =>
        cluster.tryKubectl(["create", `--raw=/api/v1/namespaces/${release.namespace}/pods/${name}/eviction`, "-f-"], {
          apiVersion: "policy/v1",
          kind: "Eviction",
          metadata: { name },
        });
      await cluster.until(
        async () => (await cluster.get(release.namespace, "pdb/bulkhead")).status.disruptionsAllowed === 1,
      );
      const [first, second] = await names();
      assert.equal((await evict(first)).code, 0);
      assert.match((await evict(second)).stderr, /disruption budget/);
      await replaced([first]);

      // A wider entry waits for approval, and one given in any pod counts in all.
      const old = await names();
      await release.install({ ...values, policy: policy('env.GREETING = "hello"') });
      await replaced(old);
      const credential = await issuer.sign("user6");
      await assert.rejects(release.connect("everything", credential), /approve/);
      await release.exec("bulkhead", "approve", "everything", "--yes");
      for (const user of ["user6", "user7", "user8"])
        assert.match(
          await call(await release.connect("everything", await issuer.sign(user)), "get-env", {}),
          /"GREETING": "hello"/,
        );
    },
  );

  await t.test("one replica confines its servers at the restricted level, under a managed policy", async (t) => {
    const release = await Release.make(t, cluster, "restricted");
    await release.install({ ...single, managedPolicy: "version = 1\n" });
    await release.checkConfinement();
    assert.match(await release.exec("bulkhead", "doctor"), /partial +proc[^]*ok +file-broker/);
    assert.match(await release.exec("cat", "/proc/1/status"), /Uid:\t10001\t[^]*CapBnd:\t0{16}\n[^]*NoNewPrivs:\t1/);
    assert.equal(await release.exec("sh", "-c", "ls /run/secrets 2>/dev/null; true"), "");
  });

  await t.test("in a user namespace with /proc unmasked, sandboxes have a whole /proc", async (t) => {
    const release = await Release.make(t, cluster, "privileged");
    await release.install({ ...single, sandbox: { hostUsers: false, procMount: "Unmasked" } });
    await release.checkConfinement();
    assert.equal(await release.exec("bulkhead", "exec", "--", "readlink", "/proc/self/exe"), "/usr/bin/readlink\n");
  });

  await t.test("a user namespace alone is admitted at the restricted level", async (t) => {
    const release = await Release.make(t, cluster, "restricted");
    await release.install({ ...single, sandbox: { hostUsers: false } });
    await release.checkConfinement();
    assert.doesNotMatch(await release.exec("cat", "/proc/self/uid_map"), /^ *0 +0 /);
  });

  let runtimeDefault;
  await t.test(
    "the landlock tier needs nothing on the node, and the default tier fails closed beside it",
    async (t) => {
      const release = await Release.make(t, cluster, "restricted");
      await release.install({
        ...single,
        policy: filesPolicy('isolation = "landlock"'),
        sandbox: { isolation: "landlock" },
      });
      await release.checkConfinement();
      await assert.rejects(release.exec("bulkhead", "exec", "--", "true"), /Localhost seccompProfile[^]*exit code 125/);

      const [{ status }] = await release.pods();
      const id = status.containerStatuses[0].containerID.split("//")[1];
      runtimeDefault = JSON.parse(await cluster.ctr("containers", "info", "--spec", id)).linux.seccomp;
    },
  );

  await t.test("the seccomp profile allows only its first rule beyond the runtime's default", () => {
    const allowed = (rules) => rules.flatMap(({ action, names }) => (action === "SCMP_ACT_ALLOW" ? names : []));
    const [, ...rest] = JSON.parse(fs.readFileSync(seccompProfile, "utf8")).syscalls;
    const usual = allowed(runtimeDefault.syscalls);
    assert.deepEqual(
      allowed(rest).filter((name) => !usual.includes(name)),
      [],
    );
  });

  await t.test("on a node that lacks something, the pod does not start, and says why", async (t) => {
    const profile = JSON.parse(fs.readFileSync(seccompProfile, "utf8"));
    const noLandlock = profile.syscalls.map((rule) => ({
      ...rule,
      names: rule.names.filter((name) => !/^landlock/.test(name)),
    }));
    cluster.write(`${profiles}/no-landlock.json`, JSON.stringify({ ...profile, syscalls: noLandlock }));
    cluster.write(`${profiles}/default.json`, JSON.stringify(runtimeDefault));
    for (const [sandbox, reason] of [
      [{ seccompProfile: "absent.json" }, /cannot load seccomp profile[^"]*\\"[^"]*absent.json/],
      [{ seccompProfile: "default.json" }, /No sandbox can be built[^"]*Localhost seccompProfile/],
      [{ seccompProfile: "no-landlock.json" }, /No sandbox can be built[^"]*Landlock/],
    ]) {
      const release = await Release.make(t, cluster, "restricted");
      await cluster.install(release.namespace, { ...single, sandbox });
      await cluster.until(async () => reason.test(JSON.stringify((await release.pods())[0]?.status)), 90);
      assert.equal((await release.pods())[0].status.phase, "Pending");
    }
  });
});
