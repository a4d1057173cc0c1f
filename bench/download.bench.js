// A bulk download from loopback: by curl in a sandbox, against curl with socat relaying.
import { once } from "node:events";
import http from "node:http";
import net from "node:net";

import { listen } from "../tests/support/internet.js";
import { median } from "../tests/support/relay.js";
import { eventually, World } from "../tests/support/world.js";

const block = Buffer.alloc(4 << 20, "download ");
const blocks = 256;

async function send(_, reply) {
  reply.setHeader("Content-Length", block.length * blocks);
  for (let sent = 0; sent < blocks; sent++) if (!reply.write(block)) await once(reply, "drain");
  reply.end();
}

export default async () => {
  const world = new World();
  try {
    const { port } = await listen(world, http.createServer(send), 0, "127.0.0.1");
    // socat takes the same port on another loopback address.
    world.spawn([`TCP-LISTEN:${port},bind=127.0.0.2,fork`, `TCP:127.0.0.1:${port}`], { program: "socat" });
    await eventually(() => {
      const socket = net.connect(port, "127.0.0.2");
      return once(socket, "connect").then(
        () => socket.end(),
        () => false,
      );
    });

    const curl = (host) => ["-fsS", "-o", "/dev/null", "-w", "%{speed_download}", `http://${host}:${port}/`];
    const speed = async (words, options) => {
      const { code, stdout, stderr } = await world.run(words, options);
      if (code !== 0) throw new Error(`the download failed: ${stderr}`);
      return Number(stdout) / 1e6;
    };
    const ours = [];
    const theirs = [];
    for (let round = 0; round < 5; round++) {
      ours.push(await speed(["exec", "--host", `127.0.0.1:${port}`, "--", "curl", ...curl("127.0.0.1")]));
      theirs.push(await speed(curl("127.0.0.2"), { program: "curl" }));
    }
    return [
      {
        name: "bulk download",
        unit: "MB/s",
        ours: median(ours),
        baseline: median(theirs),
        baselineName: "socat",
        atLeast: 0.8,
      },
    ];
  } finally {
    await world.close();
  }
};
