// The packages are unpacked into scratch folders, never installed.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";

import { readServers, succeed, writeServers } from "../support/clients.js";
import { kubernetesProgram } from "../support/kubernetes.js";
import { World, buildFolder, fixture, node, root } from "../support/world.js";

test("the packages", async (t) => {
  const world = new World(t);
  const tool = async (program, args, options) => (await succeed(world, args, { program, ...options })).stdout;
  const made = await tool(path.join(root, "scripts/package"), [world.path("dist")], {
    env: { BULKHEAD_BUILD: buildFolder },
  });
  const [tarball, deb, image, chart] = made.trim().split("\n");
  await tool("tar", ["-xf", tarball, "--strip-components=1", "-C", world.mkdir("tarball")]);
  await tool("dpkg-deb", ["--raw-extract", deb, world.path("deb")]);
  const share = world.path("deb/usr/share");

  const server = world.write("server/puppet.mjs", fs.readFileSync(fixture("puppet.js")));
  const secret = world.write("home/secret.txt", "private");
  const runtime = world.path("node");
  fs.copyFileSync(node, runtime);

  // In a mount namespace where the checkout is an empty folder.
  const hidden = ["-Urm", "sh", "-c", 'mount -t tmpfs none "$0" && ! test -e "$0/dev" && exec "$@"', root];
  for (const program of [world.path("tarball/bin/bulkhead"), world.path("deb/usr/bin/bulkhead")]) {
    await t.test(
      `${path.relative(world.folder, program)} protects a server with the checkout out of sight`,
      async () => {
        const file = writeServers(world, "home/.cursor/mcp.json", { p: { command: runtime, args: [server] } });
        const read = async ({ command, args }) => {
          const client = await world.connect([...hidden, command, ...args], { program: "unshare" });
          return (await client.callTool({ name: "file", arguments: { path: secret } })).content[0].text;
        };
        assert.match(await read(readServers(world, file).p), /private/);
        await tool("unshare", [...hidden, program, "wrap", "--yes"]);
        assert.equal(readServers(world, file).p.command, program);
        assert.match(await read(readServers(world, file).p), /ENOENT/);
      },
    );
  }

  await t.test("the tarball carries the libraries that the .deb depends on", async () => {
    const found = await tool("ldd", [world.path("tarball/bin/bulkhead")]);
    for (const library of ["libfmt", "libsimdjson"]) {
      assert.match(found, new RegExp(`${library}\\S* => ${world.path("tarball")}/`));
      assert.match(await tool("dpkg-deb", ["--field", deb, "Depends"]), new RegExp(library));
    }
    assert.ok(fs.existsSync(world.path("deb/usr/lib/systemd/system/bulkhead-serve.service")));
  });

  await t.test("the .deb's scripts add and remove the AppArmor profile, and say how to unwrap", async () => {
    const env = { DPKG_ROOT: world.path("deb") };
    const profile = world.path("deb/etc/apparmor.d/bulkhead");
    world.write("deb/etc/apparmor.d/abi/4.0", "");
    await tool(world.path("deb/DEBIAN/postinst"), ["configure"], { env });
    assert.match(world.read(`deb${fs.readlinkSync(profile)}`), /userns,/);
    assert.match(await tool(world.path("deb/DEBIAN/prerm"), ["remove"], { env }), /bulkhead unwrap/);
    assert.throws(() => fs.lstatSync(profile));
  });

  await t.test("the image runs bulkhead with its own libraries, and tells scanners what it holds", async () => {
    await tool("tar", ["-xf", image, "-C", world.mkdir("layout")]);
    const [{ annotations }] = JSON.parse(world.read("layout/index.json")).manifests;
    const name = annotations["org.opencontainers.image.ref.name"];
    await tool("umoci", ["unpack", "--rootless", "--image", `${world.path("layout")}:${name}`, world.path("image")]);
    const { user, args } = JSON.parse(world.read("image/config.json")).process;
    assert.deepEqual([user.uid, args.slice(0, 4)], [10001, ["tini", "--", "bulkhead", "serve"]]);

    const inside = (script) => tool("unshare", ["-Ur", "--root", world.path("image/rootfs"), "sh", "-c", script]);
    assert.equal(name, `localhost/${(await inside("tini -s -- bulkhead --version")).trim().replace(" ", ":")}`);
    assert.equal(
      await inside("dpkg-query -W -f '${db:Status-Abbrev}' bulkhead libpq5 libc6; dpkg --audit"),
      "ii ii ii ",
    );
    assert.match(await inside("/usr/sbin/ldconfig -p"), /libpq\.so\.5/);
    await inside(`cd /usr/share/doc && test -s libpq5/copyright -a -s bulkhead/library-notices.gz &&
      test -s /etc/ssl/certs/ca-certificates.crt -a -s /etc/ssl/certs/ISRG_Root_X1.pem`);
    const strays =
      "find / -type f -perm /6000; grep -rlE '[a-z]://' /etc/apt /var/lib/apt /var/log; cat /etc/resolv.conf";
    assert.equal(await inside(strays), "");
  });

  await t.test("helm reads the packed chart, which has the nodes' profiles", async () => {
    assert.match(await tool(kubernetesProgram("helm"), ["show", "chart", chart]), /^name: bulkhead$/m);
    assert.match(await tool("tar", ["-tf", chart]), /node\/apparmor\n.*node\/seccomp.json\n/);
  });

  await t.test("the manual renders without warnings", async () => {
    const { stdout, stderr } = await succeed(world, ["--warnings", "-l", `${share}/man/man1/bulkhead.1.gz`], {
      program: "man",
    });
    assert.equal(stderr, "");
    assert.match(stdout, /bulkhead wrap \[FILE\.\.\.\][^]*--dry-run/);
  });

  // Each completes `line` as that shell would.
  const shells = {
    bash: (line) => [
      "-c",
      `. ${share}/bash-completion/completions/bulkhead; COMP_WORDS=(${line}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _bulkhead; echo "\${COMPREPLY[@]}"`,
    ],
    fish: (line) => ["-c", `source ${share}/fish/vendor_completions.d/bulkhead.fish; complete -C "${line}"`],
    zsh: (line) => [
      "-fc",
      `zmodload zsh/zpty; zpty z zsh -f; zpty -w z 'fpath+=(${share}/zsh/vendor-completions); autoload compinit; compinit -uD; bulkhead() { [[ $1 == generate ]] && command bulkhead $@ || print -r ran: $@ :end }'
       zpty -w z $'${line}\\t'; zpty -r z seen '*ran: [a-z]*:end*'; print -r -- \${seen##*ran:}`,
    ],
  };
  for (const [shell, completing] of Object.entries(shells)) {
    await t.test(`${shell} completes commands, options and servers`, async () => {
      world.policy('[servers.tracker]\nurl = "https://mcp.example.com/mcp"');
      const env = { PATH: `${world.path("deb/usr/bin")}:${world.env.PATH}`, TERM: "xterm" };
      for (const [line, word] of [
        ["bulkhead unw", "unwrap"],
        ["bulkhead wrap --dry", "--dry-run"],
        ["bulkhead run tra", "tracker"],
      ]) {
        assert.match(await tool(shell, completing(line), { env, timeout: 60_000 }), new RegExp(word));
      }
    });
  }
});
