// Ordinary programs do in a write grant exactly what they do unconfined.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";

import { FilesWorld, WRITES, layOut, treeOf } from "../support/files.js";
import { NpmRegistry } from "../support/registry.js";
import { python } from "../support/shell.js";
import { eventually, installed, node, textOf } from "../support/world.js";

// Does the work on `files` twice in the same place, unconfined and confined. What it says and leaves must be the same.
async function assertAsOutside(world, files, work, expected) {
  const outcomes = [];
  for (const keys of [null, WRITES]) {
    world.emptyProject();
    layOut(world.project, files);
    outcomes.push({ said: await work(keys), tree: treeOf(world.project, "attributes", "links") });
    assert.match(outcomes[0].said, expected, `the control said: ${outcomes[0].said}`);
  }
  assert.deepEqual(outcomes[1], outcomes[0]);
}

// The script is run by a real server that runs commands.
function testCommands(title, files, script, expected) {
  test(title, (t) => {
    const world = new FilesWorld(t);
    const work = async (keys) => (await world.connectCommands(keys)).shell(script);
    return assertAsOutside(world, files, work, expected);
  });
}

function testProgram(title, command, expected, files = {}) {
  test(title, (t) => {
    const world = new FilesWorld(t);
    return assertAsOutside(world, files, (keys) => world.complete(keys, command), expected);
  });
}

const testShell = (title, script, ...rest) =>
  testProgram(title, ["bash", "--norc", "-euc", `exec 2>&1\n${script}`], ...rest);

const PRELUDE = `import ctypes, errno, fcntl, mmap, os, resource, signal, socket, stat, sys, threading
libc = ctypes.CDLL(None, use_errno=True)
os.closerange(3, 1000)
def error_of(work, *arguments, **options):
    try: work(*arguments, **options)
    except OSError as error: return errno.errorcode[error.errno]
def put(name, text="text"):
    with open(name, "w") as file: file.write(text)
`;
const testPython = (title, source, ...rest) => testProgram(title, [python, "-ISc", PRELUDE + source], ...rest);

testCommands(
  "saves by rename",
  { "notes.txt": "old\n", "src/run.sh": "#!/bin/sh\necho old\n", latest: { link: "notes.txt" } },
  `sed -i s/old/new/ src/run.sh; sed -i.bak s/old/new/ notes.txt; src/run.sh
  next=$(mktemp -p .); echo saved >"$next"; mv "$next" notes.txt; cat latest
  echo scratch >~/scratch; mv ~/scratch moved-in
  ln -sfn src latest; mv src source; install -D -m 600 notes.txt a/b/installed; mv -n moved-in notes.txt || true`,
  /^new\nsaved/,
);

testCommands(
  "make, a compiler, and running what they built",
  {
    "main.c": '#include <stdio.h>\nint answer(void);\nint main(void) { printf("%d\\n", answer()); }\n',
    "lib/answer.c": "int answer(void) { return 42; }\n",
    Makefile: `out/main: out/main.o out/libanswer.so\n\tcc -o $@ $< -Lout -lanswer -Wl,-rpath,'$$ORIGIN'
out/main.o: main.c | out\n\tcc -MD -c -o $@ $<\nout/libanswer.so: lib/answer.c | out\n\tcc -shared -fPIC -o $@ $<
out:\n\tmkdir $@\n`,
  },
  `make -s -j2; out/main; make -q && echo current
  sed -i s/42/43/ lib/answer.c; touch -d 2001-01-01 out/libanswer.so; make -s; out/main
  printf '#!/bin/sh\\necho script\\n' >tool; chmod +x tool; ./tool
  printf '#!%s\\n' "$PWD/out/main" >by-interpreter; chmod +x by-interpreter; ./by-interpreter
  ar rcsD out/all.a out/main.o; strip out/main; out/main`,
  /^42\ncurrent\n43\nscript\n43\n43$/,
);

testCommands(
  "tar and cp -a keep modes, times and links",
  {
    "from/a/file": "text",
    "from/tool": "#!/bin/sh\n",
    "from/empty": null,
    "from/closed/file": "",
    "from/up": { link: "../x" },
  },
  `ln from/a/file from/second; mkfifo from/pipe; ln -s /no/such/file from/absolute; truncate -s 1M from/sparse
  ${python} -Sc 'import os; os.setxattr("from/tool", "user.mark", b"1")'
  chmod 444 from/sparse; chmod 555 from/closed; chmod 750 from/a
  find from -exec touch -h -d 2001-02-03 {} +
  cp -a from copied; mkdir unpacked; tar -C from --xattrs -c . | tar -C unpacked --xattrs -xp; cp -a from gone
  chmod -R u+w gone; rm -r gone; find copied unpacked -printf '%TY %p\\n' | sort`,
  /^(2001 \S+\n?){24}$/,
);

test("npm installs a package that has .vscode and .npmrc, and its program runs", async (t) => {
  const world = new FilesWorld(t);
  const registry = (await NpmRegistry.start(world))
    .publish({ name: "greeting", version: "1.0.0" }, { "index.js": 'module.exports = "hello";', ".idea/a.xml": "" })
    .publish(
      { name: "greet", version: "1.0.0", bin: "cli.js", dependencies: { greeting: "1" } },
      {
        "cli.js": '#!/usr/bin/env node\nconsole.log(require("greeting"));\n',
        ...{ ".vscode/settings.json": "{}", ".npmrc": "fund=false", ".husky/pre-commit": "true", ".env.test": "A=1" },
      },
    );
  const host = `hosts = ["localhost:${new URL(registry.url).port}"]`;
  const script = `npm="npm --registry=${registry.url} --no-audit --no-fund --no-update-notifier --loglevel=error"
    $npm install greet >/dev/null; node_modules/.bin/greet; $npm ci >/dev/null; $npm exec greet
    $npm uninstall greet >/dev/null; $npm install greet >/dev/null; ls -A node_modules/greet`;
  const work = async (keys) => (await world.connectCommands(keys && `${keys}\n${host}`)).shell(script);
  await assertAsOutside(world, { "package.json": '{"name":"shop"}' }, work, /^hello\nhello\n[^]*\.vscode/);
});

for (const name of ["home/notes.md", "home/notes/today.md", "elsewhere/notes.md"]) {
  test(`the real filesystem server saves ${name}, granted alone, and sees the user's saves`, async (t) => {
    const world = new FilesWorld(t);
    const path = world.write(name, "first\n", 0o640);
    const folder = world.path(`${name}/..`);
    const sibling = world.write(`${folder}/diary.md`, "decoy");
    const before = Object.keys(treeOf(folder));
    const server = [node, installed("@modelcontextprotocol/server-filesystem/dist/index.js"), folder];
    const client = await world.connectServer(`write = ["${path}"]`, server);
    const call = async (tool, input) => textOf(await client.callTool({ name: tool, arguments: { path, ...input } }));

    assert.match(await call("write_file", { content: "second\n" }), /^Successfully/);
    assert.equal(world.read(path), "second\n");
    await call("edit_file", { edits: [{ oldText: "second", newText: "third" }] });
    assert.equal(world.read(path), "third\n");
    await world.outside(`sed -i s/third/fourth/ ${path}`);
    assert.equal(await call("read_text_file"), "fourth\n");
    await call("edit_file", { edits: [{ oldText: "fourth", newText: "fifth" }] });
    assert.equal(world.read(path), "fifth\n");

    assert.doesNotMatch(await call("read_text_file", { path: sibling }), /decoy/);
    await call("write_file", { path: sibling, content: "planted" });
    await call("write_file", { path: `${folder}/new.md`, content: "planted" });
    assert.equal(world.read(sibling), "decoy");
    const own = /^\.(config|local|cache)/;
    assert.deepEqual(...[Object.keys(treeOf(folder)), before].map((names) => names.filter((one) => !own.test(one))));
  });
}

test("SQLite in WAL mode is shared with a process of the host, locks included", async (t) => {
  const world = new FilesWorld(t);
  const [inside, outside] = [await world.caller(WRITES), await world.caller(null)];
  for (const caller of [inside, outside]) {
    const opening = `import sqlite3
db = sqlite3.connect("shop.db", isolation_level=None, timeout=0)
def sql(text):
    try: return str(db.execute(text).fetchall())
    except sqlite3.OperationalError as error: return str(error)`;
    assert.equal(await caller.attempt(opening), "ok");
  }
  const sql = (caller, text) => caller.attempt(`sql("${text}")`);
  assert.equal(await sql(inside, "pragma journal_mode = wal"), "[('wal',)]");
  await sql(inside, "create table sales (n)");
  for (const [one, other] of [
    [inside, outside],
    [outside, inside],
  ]) {
    assert.equal(await sql(one, "begin immediate"), "[]");
    await sql(one, "insert into sales values (1)");
    assert.equal(await sql(other, "insert into sales values (1000)"), "database is locked");
    await sql(one, "commit");
  }
  const many = 'sql("pragma busy_timeout = 60000"); [sql("insert into sales values (1)") for _ in range(50)]';
  await Promise.all([inside, outside].map((caller) => caller.attempt(many)));
  for (const caller of [outside, inside]) {
    assert.equal(await sql(caller, "select sum(n) from sales"), "[(102,)]");
    assert.equal(await sql(caller, "pragma integrity_check"), "[('ok',)]");
    await caller.attempt("db.close()");
  }
  assert.deepEqual(fs.readdirSync(world.project), ["shop.db"]);
});

test("file watchers on both sides see the changes of both", async (t) => {
  const world = new FilesWorld(t);
  const seen = new Set();
  const watcher = fs.watch(world.project, (_, name) => seen.add(name));
  world.defer(() => watcher.close());
  const script = `const fs = require("fs");
    fs.watch(".", (_, name) => console.error("saw", name));
    fs.writeFileSync("from-inside", "");`;
  const [program, ...words] = world.confine(WRITES, [node, "-e", script]);
  const child = world.spawn(words, { program });
  await eventually(() => child.stderrText.includes("saw from-inside") && seen.has("from-inside"));
  world.write("home/project/from-outside", "");
  await eventually(() => child.stderrText.includes("saw from-outside"));
});

testPython(
  "each process's umask applies, and a folder's default ACL in its place",
  `for mask in (0, 0o077, 0o027, 0o777):
    os.umask(mask)
    os.close(os.open(f"file{mask}", os.O_CREAT | os.O_WRONLY, 0o666)); os.mkdir(f"folder{mask}"); os.mkfifo(f"pipe{mask}")
    socket.socket(socket.AF_UNIX).bind(f"socket{mask}")
    print(oct(os.fstat(os.open(".", os.O_TMPFILE | os.O_WRONLY, 0o666)).st_mode))
    if os.fork() == 0: os.umask(0o002); put(f"child{mask}"); os._exit(0)
    os.wait()
import struct
os.umask(0o077); os.mkdir("shared")
entries = b"".join(struct.pack("HHi", tag, 7, -1) for tag in (1, 4, 32))
print(error_of(os.setxattr, "shared", "system.posix_acl_default", struct.pack("I", 2) + entries)); put("shared/file")`,
  /^0o100666\n0o100600\n0o100640\n0o100000\n/,
);

testShell(
  "a FIFO's ends wait for each other, and nothing else waits for them",
  `mkfifo one two
  cat one & echo other >file; echo reader first >one; wait
  echo writer first >two & cat file; cat two; wait
  for at in $(seq 20); do mkfifo many$at; cat many$at >got$at & done
  for at in $(seq 20 -1 1); do echo $at >many$at; done; wait; cat got7
  timeout 0.2 cat one || echo gave up
  dd if=/dev/null of=one oflag=nonblock status=none || true; exec 3<>one; echo both >&3; head -1 <&3`,
  /^reader first\nother\nwriter first\n7\ngave up\n.*No such device.*\nboth$/,
);

test("a unix socket that is bound in the grant serves the sandbox and the host", async (t) => {
  const world = new FilesWorld(t);
  const [inside, outside] = [await world.caller(WRITES), await world.caller(null)];
  const listen = 'server = socket.socket(socket.AF_UNIX); server.bind("app.sock"); server.listen()';
  assert.equal(await inside.attempt(listen), "ok");
  assert.equal(await inside.attempt("server.getsockname()"), "app.sock");
  assert.equal(await inside.attempt('bind("app.sock")'), "EADDRINUSE");
  for (const caller of [inside, outside]) {
    const connect = 'client = socket.socket(socket.AF_UNIX); client.connect("app.sock"); client.send(b"hello")';
    assert.equal(await caller.attempt(connect), "ok");
    assert.equal(await inside.attempt("server.accept()[0].recv(9).decode()"), "hello");
  }
  const others = [
    'unlink("app.sock"); bind(getcwd() + "/app.sock")',
    'bind("/tmp/a")',
    'bind("\\0abstract")',
    'bind("")',
  ];
  for (const source of [...others, 'socket.socket().bind(("127.0.0.1", 0))'])
    assert.equal(await inside.attempt(source), "ok", source);
});

testShell(
  "/dev/stdin, /dev/fd, process substitution and /proc/self are the caller's own",
  `echo piped | cat /dev/stdin; cat /dev/stdin <file; (echo out >/dev/stdout; echo err >/dev/stderr) 2>&1 | cat
  diff <(echo a) <(echo a) && echo same; echo copied | tee >(cat >copy) | cat; cat <<<here
  (echo through >/dev/stdout) >redirected; exec 3>>appended; echo again >>/dev/fd/3
  exec 4<file; echo reopened >/proc/self/fd/4; exec 5>gone; rm gone; echo deleted >&5; cat /dev/fd/5
  head -1 /proc/self/status; cat /proc/thread-self/comm /proc/$$/comm; head -c3 /dev/zero | wc -c; echo >/dev/null
  cmp /proc/self/exe "$(type -P cmp)"; readlink /proc/self/fd/3 /proc/self/cwd; grep -c ' /proc ' /proc/mounts >/dev/null`,
  /^piped\ntext\nout\nerr\nsame\ncopied\nhere\ndeleted\nName:\thead\ncat\nbash\n3\n.*project\/appended\n.*project$/,
  { file: "text\n" },
);

testPython(
  "a terminal can be made, and is /dev/tty for the process that it controls",
  `import pty, termios
child, terminal = pty.fork()
if child == 0:
    put("/dev/tty", "by tty "); put(os.ttyname(0), "by name\\n"); os._exit(0)
print(open(terminal, closefd=False).readline().strip(), os.waitpid(child, 0)[1], flush=True)
terminal, end = os.openpty()
if os.fork() == 0:
    os.setsid(); print(error_of(put, "/dev/tty"), flush=True)
    fcntl.ioctl(os.open(os.ttyname(end), os.O_RDWR | os.O_NOCTTY), termios.TIOCSCTTY, 0); print(error_of(put, "/dev/tty"), flush=True); os._exit(0)
os.wait()`,
  /^by tty by name 0\nENXIO\nNone$/,
);

testPython(
  "access() says what open() would do",
  `os.chmod("fixed", 0o444); os.mkdir("closed", 0o555)
for name in (".", "file", "alias", "fixed", "closed", "missing", "file/below"):
    print(name, *(os.access(name, mode, effective_ids=own) for mode in (os.W_OK, os.R_OK | os.W_OK, os.X_OK) for own in (False, True)))
print(os.access("file", os.W_OK, dir_fd=os.open(".", os.O_RDONLY)), error_of(put, "fixed"), error_of(put, "closed/new"))`,
  /^\. True.*\nfile True.*\nalias True.*\nfixed False[^]*True EACCES EACCES$/,
  { file: "", fixed: "", alias: { link: "file" } },
);

testPython(
  "descriptors have the flags, numbers, locks and mappings that were asked for",
  `for flags in (os.O_RDONLY, os.O_RDWR | os.O_APPEND, os.O_WRONLY | os.O_NONBLOCK, os.O_RDWR | os.O_SYNC | os.O_CLOEXEC, os.O_PATH):
    file = libc.open(b"file", flags)
    print(file, fcntl.fcntl(file, fcntl.F_GETFD), oct(fcntl.fcntl(file, fcntl.F_GETFL) & ~os.O_NOFOLLOW)); os.close(file)
one, other = os.open("file", os.O_RDWR), os.open("file", os.O_RDONLY)
fcntl.flock(one, fcntl.LOCK_EX); print(error_of(fcntl.flock, other, fcntl.LOCK_EX | fcntl.LOCK_NB))
with mmap.mmap(one, 4) as mapped: mapped[:4] = b"TEXT"
os.posix_fallocate(one, 0, 8); os.close(one); print(error_of(fcntl.flock, other, fcntl.LOCK_EX | fcntl.LOCK_NB), os.read(other, 4))
os.fchmod(other, 0o600); os.utime(other, (5, 7)); os.setxattr(other, "user.mark", b"1"); print(os.stat("file").st_mtime)
print(os.path.samestat(os.fstat(other), os.stat("file")), error_of(os.write, other, b"x"))
os.fsync(os.open(".", os.O_RDONLY))
unnamed = os.open(".", os.O_TMPFILE | os.O_WRONLY); os.write(unnamed, b"whole")
print(libc.linkat(-100, b"/proc/self/fd/%d" % unnamed, -100, b"named", 0x400))`,
  /EAGAIN\nNone b'TEXT'\n7.0\nTrue EBADF\n0$/,
  { file: "text" },
);

testPython(
  "a process that cannot be dumped works, as does a thread that outlives the first",
  `libc.prctl(4, 0, 0, 0, 0)
put("made"); os.mkdir("folder"); os.rename("made", "folder/moved"); os.chdir("folder"); print(open("moved").read(), flush=True)
os.fchmod(os.open("moved", os.O_RDONLY), 0o600)
def later():
    while "zombie" not in open(f"/proc/{os.getpid()}/status").read(): os.sched_yield()
    put("late"); print(open("late").read(), flush=True); os._exit(0)
threading.Thread(target=later).start(); libc.syscall(60, 0)`,
  /^text\ntext$/,
);

// The calls are made bare, since Python repeats some by itself. Where the handler does not restart calls, one may fail
// with EINTR in a sandbox, and must then have done nothing.
testPython(
  "in a storm of signals each call happens exactly once",
  `def count(*_):
    global signals; signals += 1
def call(function, *arguments):
    while (result := function(*arguments)) < 0 and interrupts and ctypes.get_errno() == errno.EINTR: pass
    if result < 0: errors.add(errno.errorcode[ctypes.get_errno()])
    return result
signal.signal(signal.SIGALRM, count)
for interrupts in (False, True):
    errors, rounds, signals = set(), 0, 0
    signal.siginterrupt(signal.SIGALRM, interrupts); signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
    while not errors and (rounds < 200 or signals < 200):
        rounds += 1
        libc.close(call(libc.open, b"new", os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o644)); call(libc.mkdir, b"folder", 0o755)
        call(libc.rename, b"new", b"folder/new"); call(libc.unlink, b"folder/new"); call(libc.rmdir, b"folder")
    signal.setitimer(signal.ITIMER_REAL, 0); print(sorted(errors), len(os.listdir("/proc/self/fd")))`,
  /^\[\] 4\n\[\] 4$/,
);

testPython(
  "the limit on descriptors is the caller's",
  `resource.setrlimit(resource.RLIMIT_NOFILE, (20, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
held = []
print(error_of(lambda: [held.append(os.open("file", os.O_RDONLY)) for _ in range(30)]), held[-1])
print(error_of(put, "file", ""), error_of(put, "new"), error_of(os.mkdir, "folder"))
os.close(7); print(os.open("file", os.O_RDWR))
resource.setrlimit(resource.RLIMIT_NOFILE, (1500, 1500))
print([os.open(f"folder/{at}", os.O_CREAT | os.O_WRONLY) for at in range(1200)][-1])`,
  /^EMFILE 19\nEMFILE EMFILE None\n7\n1219$/,
  { file: "text" },
);

testPython(
  "names may hold any byte, and be as long and deep as the kernel allows",
  `for name in (b"new\\nline", b"\\xff\\xfe", b"-rf", b" ", b"\\x1b[2J", b"a\\\\b", b"*", b"...", b"x (deleted)", "é".encode() * 127, b"n" * 255):
    os.mkdir(name); os.chdir(name); put(name); os.symlink(name, b"link"); os.rename(b"link", b"../moved"); os.chdir("..")
    os.chmod(os.open(name + b"/" + name, os.O_RDONLY), 0o600); os.unlink("moved")
print(*(error_of(put, name) for name in ("n" * 256, "a/" * 2048, "", "missing/", "...", "-rf/-rf/", "-rf/-rf/.")))
os.symlink("loop", "loop"); print(error_of(put, "loop"), libc.open(None, 0), errno.errorcode[ctypes.get_errno()])
put("0"); [os.symlink(str(at), str(at + 1)) for at in range(41)]; print(error_of(put, "40"), error_of(put, "41"))
put("./" * 2040 + "long")
top = os.open(".", os.O_RDONLY)
for depth in range(300): os.mkdir("d"); os.chdir("d")
put("deep"); print(open("deep").read()); os.fchdir(top)`,
  /^ENAMETOOLONG ENAMETOOLONG ENOENT EISDIR EISDIR \w+ ENOTDIR\nELOOP -1 EFAULT\nNone ELOOP\ntext$/,
);

test("what does differ in a sandbox fails with an error", async (t) => {
  const world = new FilesWorld(t);
  const limits = {
    'put("a"); gone = fd("a", O_RDONLY); unlink("a"); chmod(gone, 0o600)': "EROFS",
    "fd(by_proc(gone), O_RDWR)": "EROFS",
    'new = by_proc(fd(".", O_TMPFILE | O_RDWR)); [linkat(AT_FDCWD, new, at, AT_SYMLINK_FOLLOW) for at in "bc"]':
      "EXDEV",
    'setsid(); fd(ttyname(openpty()[1]), O_RDWR); fd("/dev/tty", O_RDWR)': "ENXIO",
    '[mkdir("d" * 200) or chdir("d" * 200) for depth in range(30)]': "ENAMETOOLONG",
  };
  const attempts = Object.keys(limits);
  const resultsWith = async (keys) => {
    const caller = await world.caller(keys);
    // A process that leads its group cannot start a session.
    await caller.attempt("fork() and _exit(wait()[1])");
    const results = await caller.attemptEach(attempts);
    await world.outside("rm -r ./*");
    return results;
  };
  assert.deepEqual(await resultsWith(WRITES), limits);
  assert.deepEqual(Object.values(await resultsWith(null)), Array(attempts.length).fill("ok"));
});
