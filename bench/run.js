// ./dev bench [NAME...]: runs bench/NAME.bench.js, and prints each figure beside its baseline and target.
import fs from "node:fs";
import os from "node:os";

const wanted = process.argv.slice(2);
const names = fs.readdirSync(import.meta.dirname).flatMap((file) => file.match(/^(.*)\.bench\.js$/)?.[1] ?? []);
const figure = (value, unit = "") => `${Number(value.toPrecision(3)).toLocaleString("en")} ${unit}`.trim();

console.log(`${os.cpus().length} × ${os.cpus()[0].model}, Linux ${os.release()}, load ${os.loadavg()[0].toFixed(1)}\n`);
console.log("| Measure | bulkhead | Baseline | Ratio | Target |\n|---|---|---|---|---|");
for (const name of wanted.length > 0 ? wanted : names) {
  for (const row of await (await import(`./${name}.bench.js`)).default()) {
    const relative = row.baseline !== undefined;
    const value = relative ? row.ours / row.baseline : row.ours;
    const bound = row.atMost ?? row.atLeast;
    const missed = value > (row.atMost ?? Infinity) || value < (row.atLeast ?? -Infinity);
    const target =
      bound === undefined
        ? ""
        : `${row.atMost === undefined ? "≥" : "≤"} ${relative ? `${figure(bound)}×` : figure(bound, row.unit)}`;
    const baseline = relative ? `${figure(row.baseline, row.unit)} (${row.baselineName})` : "";
    console.log(
      `| ${row.name} | ${figure(row.ours, row.unit)} | ${baseline} | ${relative ? `${figure(value)}×` : ""} | ${target}${missed ? ", **missed**" : ""} |`,
    );
    if (missed) process.exitCode = 1;
  }
}
