import fs from "node:fs";

function statOf(pid) {
  try {
    const [state, parent] = fs.readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ");
    return { state, parent: Number(parent) };
  } catch {
    return undefined;
  }
}

export const isAlive = (pid) => !["Z", "X", undefined].includes(statOf(pid)?.state);

export function childrenOf(pid) {
  return fs
    .readdirSync("/proc")
    .map(Number)
    .filter((other) => other && statOf(other)?.parent === pid);
}

export const descendantsOf = (pid) => childrenOf(pid).flatMap((child) => [child, ...descendantsOf(child)]);

// One field of /proc/PID/status.
export const statusOf = (pid, field) =>
  fs.readFileSync(`/proc/${pid}/status`, "utf8").match(new RegExp(`^${field}:\\s*(.*)$`, "m"))?.[1];

export const gateOf = (monitor) => childrenOf(monitor).find((pid) => statusOf(pid, "Name") === "bulkhead-gate");

export const mebibytesOf = (pid, field) => parseInt(statusOf(pid, field)) / 1024;
