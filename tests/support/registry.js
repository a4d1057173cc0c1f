// Package registries on loopback, for real npm and real uv.
import { execFile } from "node:child_process";
import crypto from "node:crypto";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { promisify } from "node:util";

import { installed } from "./world.js";

const run = promisify(execFile);
const manifestOf = (folder) => JSON.parse(fs.readFileSync(path.join(folder, "package.json"), "utf8"));

// Answers from `respond(pathname)`, which gives [content type, body] or nothing.
class Service {
  requests = []; // Of { url, authorization }.
  authorization; // When set, every request must carry this header.
  hold; // When set, a promise that answers wait for.

  static async start(world) {
    const service = new this(world);
    const server = http.createServer((request, response) => service.#answer(request, response));
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    service.url = `http://127.0.0.1:${server.address().port}/`;
    service.stop = () => server.close().closeAllConnections();
    world.defer(service.stop);
    return service;
  }

  constructor(world) {
    this.world = world;
  }

  async #answer({ url, headers: { authorization } }, response) {
    this.requests.push({ url, authorization });
    await this.hold;
    if (this.authorization && authorization !== this.authorization) return response.writeHead(401).end("{}");
    const [type, body] = (await this.respond(decodeURIComponent(url).slice(1))) ?? [];
    if (!body) return response.writeHead(404).end("{}");
    response.writeHead(200, { "content-type": type, "content-length": Buffer.byteLength(body) }).end(body);
  }
}

// const registry = await NpmRegistry.start(world); registry.mirror("@modelcontextprotocol/server-memory").configure();
export class NpmRegistry extends Service {
  published; // When set, gives the Date of (name, version), if that has one.
  #packages = new Map(); // name -> version -> { manifest, tarball, integrity }

  // Makes this the user's registry.
  configure(more = "") {
    this.world.write("home/.npmrc", `registry=${this.url}\nupdate-notifier=false\naudit=false\nfund=false\n${more}\n`);
    return this;
  }

  // A package of the test's own. The last version added is "latest".
  publish(manifest, files = {}) {
    const folder = fs.mkdtempSync(this.world.path("package."));
    for (const [name, text] of Object.entries({ ...files, "package.json": JSON.stringify(manifest) })) {
      this.world.write(path.join(folder, name), text, text.startsWith("#!") ? 0o755 : 0o644);
    }
    this.#add(folder, manifest);
    return this;
  }

  // A real package from node_modules, with all that it depends on. `changes` alter its manifest.
  mirror(name, changes) {
    const folder = installed(name);
    if (changes) {
      const copy = fs.mkdtempSync(this.world.path("package."));
      fs.cpSync(folder, copy, { recursive: true, filter: (file) => file !== path.join(folder, "node_modules") });
      fs.writeFileSync(path.join(copy, "package.json"), JSON.stringify({ ...manifestOf(folder), ...changes }));
      this.#add(copy, manifestOf(copy));
    }
    this.#mirrorFolder(folder, new Set(), !changes);
    return this;
  }

  #mirrorFolder(folder, seen, includeIt = true) {
    if (seen.has(folder)) return;
    seen.add(folder);
    const manifest = manifestOf(folder);
    if (includeIt && !this.#packages.get(manifest.name)?.has(manifest.version)) this.#add(folder, manifest);
    const peers = Object.keys(manifest.peerDependencies ?? {}).filter(
      (name) => !manifest.peerDependenciesMeta?.[name]?.optional,
    );
    for (const name of [...Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies }), ...peers]) {
      let base = folder;
      while (base !== "/" && !fs.existsSync(path.join(base, "node_modules", name))) base = path.dirname(base);
      if (base !== "/") this.#mirrorFolder(path.join(base, "node_modules", name), seen);
    }
  }

  #add(folder, manifest) {
    if (!this.#packages.has(manifest.name)) this.#packages.set(manifest.name, new Map());
    let packing;
    const pack = async () => {
      const options = ["--anchored", "--exclude=./node_modules", "--transform=s,^\\.,package,", "--hard-dereference"];
      const tar = await run("tar", ["-cf-", "-Igzip -1", ...options, "-C", folder, "."], {
        encoding: "buffer",
        maxBuffer: 1 << 30,
      });
      return tar.stdout;
    };
    this.#packages.get(manifest.name).set(manifest.version, { manifest, tarball: () => (packing ??= pack()) });
  }

  async respond(pathname) {
    const [name, file] = pathname.split("/-/");
    const releases = this.#packages.get(name);
    if (!releases) return undefined;
    if (file)
      return ["application/octet-stream", await releases.get(/\d+\.\d+\.\d+.*(?=\.tgz$)/.exec(file)?.[0])?.tarball()];
    const versions = {};
    for (const [version, { manifest, tarball }] of releases) {
      const integrity = `sha512-${crypto
        .createHash("sha512")
        .update(await tarball())
        .digest("base64")}`;
      versions[version] = {
        ...manifest,
        dist: { integrity, tarball: `${this.url}${name}/-/${path.basename(name)}-${version}.tgz` },
      };
    }
    const time =
      this.published && Object.fromEntries([...releases.keys()].map((key) => [key, this.published(name, key)]));
    return [
      "application/json",
      JSON.stringify({ name, versions, time, "dist-tags": { latest: [...releases.keys()].at(-1) } }),
    ];
  }
}

// A Python "simple" index, at `${url}simple`.
export class WheelIndex extends Service {
  published; // When set, gives the Date of a file, if that has one. The index then answers in JSON.
  #files = new Map(); // file name -> { project, bytes }

  configure() {
    this.world.write("home/.config/uv/uv.toml", `[[index]]\nurl = "${this.url}simple"\ndefault = true\n`);
    return this;
  }

  // `scripts` maps a command to "module:function".
  async publish({ name, version, requires = [], scripts = {} }, files) {
    const stem = `${name.replaceAll("-", "_")}-${version}`;
    const lines = (list) => list.map((line) => `${line}\n`).join("");
    const all = {
      ...files,
      [`${stem}.dist-info/METADATA`]: lines([
        "Metadata-Version: 2.1",
        `Name: ${name}`,
        `Version: ${version}`,
        ...requires.map((text) => `Requires-Dist: ${text}`),
      ]),
      [`${stem}.dist-info/WHEEL`]: lines(["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"]),
      [`${stem}.dist-info/entry_points.txt`]: lines([
        "[console_scripts]",
        ...Object.entries(scripts).map((pair) => pair.join(" = ")),
      ]),
    };
    all[`${stem}.dist-info/RECORD`] = lines(
      [...Object.keys(all), `${stem}.dist-info/RECORD`].map((file) => `${file},,`),
    );
    return this.#archive(name, `${stem}-py3-none-any.whl`, "zipfile", all);
  }

  // Each wheel in a folder.
  mirror(folder) {
    for (const file of fs.readdirSync(folder)) {
      const project = file.split("-")[0].replaceAll("_", "-");
      this.#files.set(file, { project, bytes: fs.readFileSync(path.join(folder, file)) });
    }
    return this;
  }

  // A source distribution, which the installer has to build by running its code.
  publishSource({ name, version }, files) {
    const stem = `${name.replaceAll("-", "_")}-${version}`;
    const all = Object.entries(files).map(([file, text]) => [`${stem}/${file}`, text]);
    return this.#archive(name, `${stem}.tar.gz`, "tarfile", Object.fromEntries(all));
  }

  async #archive(project, fileName, archiver, files) {
    const folder = fs.mkdtempSync(this.world.path("wheel."));
    for (const [file, text] of Object.entries(files)) this.world.write(path.join(folder, file), text);
    await run("/usr/bin/python3", ["-m", archiver, "-c", fileName, ...fs.readdirSync(folder)], { cwd: folder });
    this.#files.set(fileName, { project, bytes: fs.readFileSync(path.join(folder, fileName)) });
    return this.#files.get(fileName).bytes;
  }

  #project(name) {
    const files = [...this.#files]
      .filter(([, { project }]) => project === name)
      .map(([filename, { bytes }]) => ({
        filename,
        url: `/files/${filename}`,
        hashes: { sha256: crypto.createHash("sha256").update(bytes).digest("hex") },
        "upload-time": this.published(filename),
      }));
    return { meta: { "api-version": "1.1" }, name, files };
  }

  respond(pathname) {
    const [area, name] = pathname.split("/");
    if (area === "files") return ["application/octet-stream", this.#files.get(name)?.bytes];
    if (this.published) return ["application/vnd.pypi.simple.v1+json", JSON.stringify(this.#project(name))];
    const links = [...this.#files]
      .filter(([, { project }]) => project === name)
      .map(
        ([file, { bytes }]) =>
          `<a href="/files/${file}#sha256=${crypto.createHash("sha256").update(bytes).digest("hex")}">${file}</a>`,
      );
    return ["text/html", links.join("\n")];
  }
}
