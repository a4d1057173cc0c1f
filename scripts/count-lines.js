#!/usr/bin/env node
// Prints the sizes that docs/architecture.md gives: the lines of each layer, and how many of them `bulkhead run`
// can reach with the user's authority. Lines are counted as `wc -l` does, in .h and .cc files other than tests.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const source = join(dirname(process.argv[1]), "../src");
const files = readdirSync(source, { recursive: true }).filter((file) => /(?<!_test)\.(h|cc)$/.test(file));
const textOf = (file) => readFileSync(join(source, file), "utf8");
const includesOf = (file) => [...textOf(file).matchAll(/^#include "([^"]+)"/gm)].map((match) => match[1]);

// A source file with no header of its own is taken to define part of each header of its module that it includes.
function sourcesOf(header) {
  const isShared = (file) =>
    dirname(file) === dirname(header) &&
    dirname(file) !== "cli" &&
    !file.endsWith("_main.cc") &&
    !existsSync(join(source, file.replace(/cc$/, "h"))) &&
    includesOf(file).includes(header);
  return files.filter((file) => file === header.replace(/h$/, "cc") || isShared(file));
}

// A file counts whole once its header is included. What lies behind an entry header runs confined.
const reached = new Set(["cli/run_command.cc"]);
for (const file of reached) {
  for (const header of includesOf(file)) reached.add(header);
  if (file.endsWith(".h") && !file.startsWith("confined/")) for (const one of sourcesOf(file)) reached.add(one);
}

const linesOf = (some) => some.reduce((sum, file) => sum + textOf(file).split("\n").length - 1, 0);
const row = (some) => ({ lines: linesOf(some), "reached by run": linesOf(some.filter((file) => reached.has(file))) });
const layers = ["lib", "model", "confined", "host", "tools", "cli"];
const rows = layers.map((layer) => [layer, row(files.filter((file) => file.startsWith(`${layer}/`)))]);
console.table({ ...Object.fromEntries(rows), all: row(files) });
