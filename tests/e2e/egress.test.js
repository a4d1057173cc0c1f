import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import { test } from "node:test";

import { enterOwnInternet, hasIpv6, listen, makeCertificates, startResolver, startSite } from "../support/internet.js";
import { eventually, node, World } from "../support/world.js";

enterOwnInternet();
const asked = await startResolver();
const certificates = makeCertificates();

async function setUp(t, answer) {
  const world = new World(t);
  for (const name of ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE"]) world.env[name] = certificates.ca;
  asked.length = 0;
  const { seen } = await startSite(world, certificates, answer);
  const exec = (grants, command, options) => {
    world.policy(`[servers.api]\ncommand = ["true"]\n${grants}`);
    fs.rmSync(world.policyFile.replace(/toml$/, "lock"), { force: true });
    fs.rmSync(world.path("home/.local/state"), { force: true, recursive: true });
    return world.run(["exec", "api", "--", ...command], options);
  };
  const curl = (grants, ...words) => exec(grants, ["curl", "-sS", ...words]);
  return { world, seen, exec, curl };
}

const api = 'hosts = ["api.example.test"]';
const talk = (host, port) => ["socat", "-t", "20", "-", `TCP:${host}:${port}`];

// Speaks first, and answers only once the client has finished.
const greeter = () =>
  net.createServer({ allowHalfOpen: true }, (socket) => {
    let heard = "";
    socket.write("hello ");
    socket.on("data", (bytes) => (heard += bytes)).on("end", () => socket.end(heard));
  });

test("Node's fetch, Python and curl reach a granted name with no proxy variables", async (t) => {
  const { exec } = await setUp(t);
  for (const url of ["http://api.example.test/", "https://api.example.test/"]) {
    for (const command of [
      [node, "-e", "fetch(process.argv[1]).then(async (r) => process.stdout.write(await r.text()))"],
      [
        "/usr/bin/python3",
        "-c",
        "import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode(), end='')",
      ],
      ["curl", "-sS"],
    ]) {
      const { stdout, stderr } = await exec(api, [...command, url]);
      assert.equal(stdout, "hello from api.example.test\n", stderr);
    }
  }
  assert.doesNotMatch((await exec(api, ["env"])).stdout, /proxy/i);
});

test("git clones from a granted host", async (t) => {
  const { world, exec } = await setUp(t, (request, reply) =>
    fs.readFile(world.path(`origin/.git${request.url.split("?")[0]}`), (error, bytes) =>
      reply.writeHead(error ? 404 : 200).end(bytes),
    ),
  );
  world.write("origin/note", "cloned\n");
  const script =
    "git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm t && git update-server-info";
  await world.run(["-c", script], { program: "sh", cwd: world.path("origin") });
  const clone = "GIT_SSL_CAINFO=$SSL_CERT_FILE git clone -q https://api.example.test/ /tmp/c && cat /tmp/c/note";
  const { stdout, stderr } = await exec(api, ["sh", "-c", clone]);
  assert.equal(stdout, "cloned\n", stderr);
});

test("a name that is not granted is not looked up, and is reported once with its grant", async (t) => {
  const { curl } = await setUp(t);
  const urls = ["http://other.example.test/", "https://other.example.test/"];
  const refused = await curl(api, ...urls);
  assert.equal(refused.code, 6);
  assert.deepEqual(asked, []);
  assert.equal(refused.stderr.match(/bulkhead allow api --host other\.example\.test\n/g)?.length, 1, refused.stderr);
  assert.equal((await curl('hosts = ["*.example.test"]', ...urls)).code, 0);
  assert.ok(asked.includes("other.example.test"));
});

test("SNI and Host are held to the grant at a shared address", async (t) => {
  const { curl, seen } = await setUp(t);
  const attempts = [
    ["--connect-to", "::api.example.test:", "https://neighbour.example.test/"],
    ["-f", "-H", "Host: neighbour.example.test", "http://api.example.test/"],
  ];
  for (const words of attempts) {
    const { code, stderr } = await curl(api, ...words);
    assert.notEqual(code, 0);
    assert.match(stderr, /--host neighbour\.example\.test/);
  }
  assert.equal(seen.length, 0);
  for (const words of attempts)
    assert.equal((await curl('hosts = ["*.example.test"]', ...words)).stdout, "hello from neighbour.example.test\n");
});

test("every request of a connection is held to its host", async (t) => {
  const { exec, seen } = await setUp(t);
  const first = "GET /first HTTP/1.1\r\nHost: api.example.test\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n";
  for (const [second, status] of [
    ["GET / HTTP/1.1\r\nHost: api.example.test", 200],
    ["GET / HTTP/1.1\r\nHost: neighbour.example.test", 421],
    ["GET http://neighbour.example.test/ HTTP/1.1\r\nHost: api.example.test", 421],
    ["POST / HTTP/1.1\r\nHost: api.example.test\r\nContent-Length: 1\r\nTransfer-Encoding: chunked", 400],
  ]) {
    seen.length = 0;
    const input = `${first}${second}\r\nConnection: close\r\n\r\n`;
    const { stdout } = await exec(api, ["socat", "-t", "20", "-", "TCP:api.example.test:80,shut-none"], { input });
    assert.deepEqual(stdout.match(/HTTP\/1\.1 \d+/g), ["HTTP/1.1 200", `HTTP/1.1 ${status}`]);
    assert.equal(seen.length, status === 200 ? 2 : 1);
    assert.equal(seen[0].headers.upgrade, undefined);
  }
  const foreign = await exec(api, talk("api.example.test", 443), { input: "SSH-2.0-test\r\n" });
  assert.match(foreign.stderr, /only TLS and HTTP/);
});

test("on other ports the server may speak first, and a refused port is reported", async (t) => {
  const { world, exec } = await setUp(t);
  await listen(world, greeter(), 2222);
  const command = talk("api.example.test", 2222);
  assert.equal((await exec('hosts = ["api.example.test:2222"]', command, { input: "there" })).stdout, "hello there");
  // Once where nothing listens for the port, and once where it is granted for another host.
  for (const grants of [api, 'hosts = ["api.example.test", "other.example.test:2222"]']) {
    const child = await exec(grants, ["sh", "-c", `${command.join(" ")}; curl -s http://api.example.test/ >/dev/null`]);
    assert.equal(child.stdout, "");
    assert.match(child.stderr, /bulkhead allow api --host api\.example\.test:2222/);
  }
});

test("localhost and addresses are explicit grants, which a star does not give", async (t) => {
  const { curl, seen } = await setUp(t);
  const hosts = ["localhost", "127.0.0.1", "10.11.12.13", ...(hasIpv6 ? ["[::1]"] : [])];
  assert.equal((await curl('hosts = ["*"]', "-f", ...hosts.map((host) => `http://${host}/`))).stdout, "");
  assert.equal(seen.length, 0);
  for (const host of hosts)
    assert.equal((await curl(`hosts = ["${host}"]`, `http://${host}/`)).stdout, `hello from ${host}\n`);
  assert.equal((await curl('hosts = ["*"]', "http://203.0.113.2/")).code, 0);
  assert.notEqual((await curl(api, "http://203.0.113.1/")).code, 0);
});

test("a name with a private or loopback address needs private_hosts", async (t) => {
  const { curl, seen } = await setUp(t);
  for (const host of ["inner.example.test", "loop.example.test"]) {
    seen.length = 0;
    const refused = await curl(`hosts = ["*", "${host}"]`, `https://${host}/`);
    assert.match(refused.stderr, new RegExp(`bulkhead allow api --private-host ${host}`));
    assert.equal(seen.length, 0);
    assert.equal((await curl(`private_hosts = ["${host}"]`, `https://${host}/`)).stdout, `hello from ${host}\n`);
  }
});

test("a host with only an IPv6 address is reached", { skip: !hasIpv6 }, async (t) => {
  const { curl, seen } = await setUp(t);
  assert.equal((await curl('hosts = ["six.example.test"]', "https://six.example.test/")).code, 0);
  assert.equal(seen[0].headers.host, "six.example.test");
  assert.equal((await curl('hosts = ["2001:db8::6"]', "http://[2001:db8::6]/")).stdout, "hello from [2001:db8::6]\n");
});

test("no UDP leaves, not even to the real resolver", async (t) => {
  const { exec } = await setUp(t);
  const script = `const r = new (require("dns").Resolver)({ timeout: 200, tries: 1 });
    r.setServers(["127.0.0.53"]); r.resolve4("other.example.test", () => {})`;
  await exec('hosts = ["127.0.0.53:53"]', [node, "-e", script]);
  assert.deepEqual(asked, []);
  await exec('network = "unfiltered"', [node, "-e", script]);
  assert.deepEqual(asked, ["other.example.test"]);
});

test("the user's proxy is used, except for NO_PROXY", async (t) => {
  const { world, curl, exec } = await setUp(t);
  const proxied = [];
  const quoted = (text) => `${text} ${encodeURIComponent(text)}`;
  const note = (request) =>
    proxied.push(`${request.method} ${request.url} ${atob(request.headers["proxy-authorization"].slice(6))}`);
  const proxy = http.createServer(
    (request, reply) => (
      note(request),
      reply.end(`from the proxy ${quoted(request.headers["proxy-authorization"])}\n`)
    ),
  );
  proxy.on("connect", (request, client) => {
    note(request);
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client.pipe(net.connect(443, "203.0.113.1").on("error", () => {})).pipe(client);
  });
  const address = `http://me:pass%21@127.0.0.1:${(await listen(world, proxy)).port}`;
  Object.assign(world.env, { HTTPS_PROXY: address, HTTP_PROXY: address, NO_PROXY: "other.example.test" });

  const grants = 'hosts = ["*.example.test"]';
  const urls = [
    "https://unresolved.example.test/",
    "http://api.example.test/a",
    "https://other.example.test/",
    "https://inner.example.test/",
  ];
  const { stdout } = await curl(grants, ...urls);
  assert.match(stdout, /^hello from unresolved.example.test\nfrom the proxy x+ x+\nhello from other.example.test\n$/);
  assert.deepEqual(proxied, ["CONNECT unresolved.example.test:443 me:pass!", "GET http://api.example.test/a me:pass!"]);
  assert.doesNotMatch((await exec(grants, ["env"])).stdout, /pass/);
});

test("connections are capped, and room comes back", async (t) => {
  const { world, exec } = await setUp(t);
  await listen(world, greeter(), 2222);
  const script = `import socket
def dial():
    s = socket.create_connection(("203.0.113.1", 2222))
    return s if s.recv(9) else None
held = [dial() for _ in range(520)]
print(sum(map(bool, held)))
held.clear()
while not dial(): pass`;
  const { code, stdout, stderr } = await exec('hosts = ["203.0.113.1:2222"]', ["/usr/bin/python3", "-c", script]);
  assert.deepEqual([code, stdout], [0, "512\n"], stderr);
  assert.equal(stderr.match(/at most 512 connections/g).length, 1);
});

test("the filter is confined, and ends with bulkhead", async (t) => {
  const { world } = await setUp(t);
  const child = world.spawn([
    "exec",
    "--host",
    "api.example.test",
    "--",
    "sh",
    "-c",
    "curl -s http://api.example.test/; cat",
  ]);
  await once(child.stdout, "data");
  const statusOf = (pid) => fs.readFileSync(`/proc/${pid}/status`, "utf8");
  const children = fs.readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8").match(/\d+/g);
  const [filter] = children.filter((pid) => !/^NSpid:.*\t1$/m.test(statusOf(pid)));
  const filterCount = (pid) => Number(statusOf(pid).match(/^Seccomp_filters:\t(\d+)/m)[1]);
  assert.ok(filterCount(filter) > filterCount(process.pid));
  child.kill("SIGKILL");
  await eventually(() => {
    try {
      return /^State:\tZ/m.test(statusOf(filter));
    } catch {
      return true;
    }
  });
});

test("a tier that cannot enforce hosts says so", async (t) => {
  const { curl } = await setUp(t);
  const refused = await curl(`isolation = "landlock"\n${api}`, "http://203.0.113.2/");
  assert.equal(refused.code, 2);
  assert.match(refused.stderr, /network = "unfiltered"/);
  assert.equal((await curl('isolation = "landlock"\nnetwork = "unfiltered"', "http://203.0.113.2/")).code, 0);
});

test("the console's port cannot be granted, even to a sandbox that started first", async (t) => {
  const { world } = await setUp(t);
  await listen(
    world,
    http.createServer((_, reply) => reply.end("an ordinary port")),
    7778,
  );
  const script = "curl -sS http://localhost:7778/; read line; curl -sS http://localhost:7777/";
  const child = world.spawn(["exec", "--host", "localhost:7777", "--host", "localhost:7778", "--", "sh", "-c", script]);
  await once(child.stdout, "data");
  world.spawn(["console", "--port", "7777"]);
  await eventually(() => fetch("http://127.0.0.1:7777/").catch(() => false));
  child.stdin.end("\n");
  assert.notEqual((await child.ended).code, 0);
  assert.match(child.stderrText, /port of bulkhead's console/);
});
