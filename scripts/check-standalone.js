#!/usr/bin/env node
// Compiles every C++ file by itself, which the build does not (cmake/precompile.cmake). Prints each error, and
// exits with 1 if there is one.
// Usage: scripts/check-standalone.js [CHECKOUT]
import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { promisify } from "node:util";

const checkout = process.argv[2] ?? join(dirname(process.argv[1]), "..");
const folders = ["src", "tests"].map((name) => join(checkout, name)).filter(existsSync);
const options = [
  ...["-std=c++23", "-w", ...folders.map((folder) => `-I${folder}`)],
  ...["-DTOML_HEADER_ONLY=0", "-DTOML_EXCEPTIONS=0", '-DBULKHEAD_VERSION=""', '-DBULKHEAD_SAMPLES=""'],
];

// Parsing the libraries' headers again for each file would take a quarter of an hour. So these are precompiled,
// and a file gets the first group of which it includes every member anyway. That can hide no missing #include.
const groups = [
  ["support/scratch.h", "lib/json/json.h"],
  ["support/scratch.h"],
  ["lib/ipc/channel.h"],
  ["lib/json/json.h", "model/policy/policy.h"],
  ["lib/json/json.h"],
  ["model/policy/policy.h"],
  ["lib/base/result.h"],
];

const locate = (header) => folders.map((folder) => join(folder, header)).find(existsSync);
const includesOf = (file) =>
  [...readFileSync(file, "utf8").matchAll(/^#include ["<]([^">]+)/gm)].map((match) => match[1]);

function headersReachedFrom(file, reached = new Set()) {
  for (const header of includesOf(file)) {
    if (reached.has(header) || !locate(header)) continue;
    reached.add(header);
    headersReachedFrom(locate(header), reached);
  }
  return reached;
}

async function compile(...words) {
  try {
    await promisify(execFile)("clang++-19", [...options, ...words]);
  } catch (error) {
    console.error(error.stderr || error.message);
    process.exitCode = 1;
  }
}

async function inParallel(items, work) {
  const rest = items.values();
  const worker = async () => {
    for (const item of rest) await work(item);
  };
  await Promise.all(Array.from({ length: availableParallelism() }, worker));
}

const files = folders
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
  .filter((file) => /\.(h|cc)$/.test(file));
const groupOf = (file) => {
  const reached = headersReachedFrom(file);
  return groups.findIndex((group) => group.every((header) => reached.has(header)));
};
// A header that is the first #include of a source file is compiled by itself there, unless that file gets
// precompiled headers which the header does not include.
const covered = new Set(
  files
    .filter((file) => file.endsWith(".cc"))
    .map((file) => [file, locate(includesOf(file)[0] ?? "")])
    .filter(([file, header]) => header?.endsWith(".h") && groupOf(file) === groupOf(header))
    .map(([, header]) => header),
);
const jobs = files.filter((file) => !covered.has(file)).map((file) => ({ file, group: groupOf(file) }));

const work = mkdtempSync(join(tmpdir(), "bulkhead-standalone."));
try {
  const used = [...new Set(jobs.map(({ group }) => group))].filter((group) => group >= 0);
  await inParallel(used, (group) => {
    const source = join(work, `${group}.h`);
    writeFileSync(source, groups[group].map((header) => `#include "${header}"\n`).join(""));
    return compile("-xc++-header", "-fpch-instantiate-templates", source, "-o", join(work, `${group}.pch`));
  });
  await inParallel(process.exitCode ? [] : jobs, ({ file, group }) =>
    compile("-fsyntax-only", ...(group >= 0 ? ["-include-pch", join(work, `${group}.pch`)] : []), "-xc++", file),
  );
} finally {
  rmSync(work, { recursive: true });
}
if (!process.exitCode) console.log(`standalone: each of ${files.length} files compiles by itself`);
