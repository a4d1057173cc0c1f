// How soon a running gate takes up an edit.
import { connectErrands, errandsWorld } from "../tests/support/errands.js";
import { median, milliseconds } from "../tests/support/relay.js";

async function takingUp() {
  const times = [];
  for (let round = 0; round < 5; round++) {
    const world = errandsWorld(undefined, 'read = ["~/project"]');
    const path = world.write("home/project/a.txt", "text");
    const client = await connectErrands(world);
    const reads = () =>
      client.ask("read", { path }).then(
        (text) => text === "text",
        () => false,
      );
    await reads();
    world.setEntry("");
    times.push(
      await milliseconds(async () => {
        while (await reads());
      }),
    );
    await world.close();
  }
  return {
    name: "From saving the policy until a folder is out of reach",
    unit: "ms",
    ours: median(times),
    atMost: 1000,
  };
}

export default async () => [await takingUp()];
