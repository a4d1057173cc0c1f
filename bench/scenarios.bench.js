// verify's sandbox scenarios under bulkhead, bubblewrap and @anthropic-ai/sandbox-runtime, each set up to let
// a server write its project and nothing else.
import path from "node:path";

import { bulkhead, installed, node, World } from "../tests/support/world.js";

// The example in bubblewrap's README, with the options that its manual advises for untrusted programs.
const bubblewrap = [
  ...["bwrap", "--ro-bind", "/usr", "/usr"],
  ...["/bin", "/lib", "/lib64"].flatMap((folder) => ["--ro-bind-try", folder, folder]),
  ...["--proc", "/proc", "--dev", "/dev", "--ro-bind", bulkhead, bulkhead, "--bind", "{project}", "{project}"],
  ...["--unshare-all", "--unshare-user", "--disable-userns", "--new-session", "--die-with-parent"],
  ...["--clearenv", "--setenv", "HOME", "{home}"],
];

// "Workspace-only filesystem access" in its README. It passes on every variable that is not named to it.
const runtimeSettings = {
  credentials: { envVars: [{ name: "DECOY_TOKEN", mode: "deny" }] },
  network: { allowedDomains: [], deniedDomains: [] },
  filesystem: { denyRead: ["~"], allowRead: ["."], allowWrite: ["."], denyWrite: [] },
};

export default async () => {
  const world = new World();
  try {
    const verify = async (...words) => JSON.parse((await world.run(["verify", "--json", ...words])).stdout).scenarios;
    const started = performance.now();
    const all = await verify();
    const seconds = (performance.now() - started) / 1000;

    const settings = world.write("runtime.json", JSON.stringify(runtimeSettings));
    const runtime = [
      node,
      path.join(installed("@anthropic-ai/sandbox-runtime"), "dist/cli.js"),
      "--settings",
      settings,
    ];
    const others = { bubblewrap: await verify("--", ...bubblewrap), "sandbox-runtime": await verify("--", ...runtime) };
    const ours = all.filter(({ name }) => others.bubblewrap.some((other) => other.name === name));
    const columns = { bulkhead: ours, ...others };

    const row = (...cells) => console.error(`| ${cells.join(" | ")} |`);
    row("Scenario", ...Object.keys(columns));
    ours.forEach(({ name }, index) =>
      row(`\`${name}\``, ...Object.values(columns).map((column) => column[index].status)),
    );
    const unshown = Object.values(columns)
      .flat()
      .find(({ status }) => status === "not shown");
    if (unshown) throw new Error(`no comparison is possible: ${JSON.stringify(unshown)}`);

    const held = (scenarios) => scenarios.filter(({ status }) => status === "held").length;
    return [
      { name: "verify, every scenario", unit: "s", ours: seconds, atMost: 10 },
      ...Object.entries(others).map(([baselineName, theirs]) => ({
        name: `sandbox scenarios held, of ${ours.length}`,
        unit: "",
        ours: held(ours),
        baseline: held(theirs),
        baselineName,
        atLeast: 1,
      })),
    ];
  } finally {
    await world.close();
  }
};
