// A user who signs in.

// Follows redirects as a browser would, up to the one that leads back to bulkhead, and returns that address.
export async function browse(url) {
  const callback = new URL(url).searchParams.get("redirect_uri");
  const cookies = new Map();
  while (!url.startsWith(callback)) {
    const response = await fetch(url, { redirect: "manual", headers: { cookie: [...cookies.values()].join("; ") } });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const page = await response.text();
    if (!response.headers.has("location")) throw new Error(`${url} ended with ${response.status}: ${page}`);
    url = new URL(response.headers.get("location"), url).href;
  }
  return url;
}

// Runs `bulkhead login`, or another `command` that signs in. `finish` gets the address that the browser is sent back to, and the child. `visit`
// stands in for the browser.
export async function login(
  world,
  args,
  { finish = (address) => fetch(address), visit = browse, env, command = "login" } = {},
) {
  const child = world.spawn([command, ...args], { env });
  let stdout = "";
  child.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
  const invitation = new Promise((resolve) => {
    child.stderr.on("data", () => {
      const [, url] = /^(http\S+)\n/m.exec(child.stderrText) ?? [];
      if (url) resolve(url);
    });
  });
  const url = await Promise.race([invitation, child.ended.then(() => undefined)]);
  if (url) await finish(await visit(url), child);
  return { ...(await child.ended), stdout, stderr: child.stderrText, asked: url && new URL(url).searchParams };
}
