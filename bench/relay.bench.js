import { converse, median } from "../tests/support/relay.js";

// The relays take turns, and each figure is the median of five rounds.
async function sideBySide(options) {
  const rounds = { bulkhead: [], socat: [] };
  for (let round = 0; round < 5; round++) {
    for (const relay of Object.keys(rounds)) rounds[relay].push(await converse(relay, options));
  }
  const figure = (relay, key, scale) => median(rounds[relay].map((figures) => figures[key])) / scale;
  return (key, scale = 1) => ({
    ours: figure("bulkhead", key, scale),
    baseline: figure("socat", key, scale),
    baselineName: "socat",
  });
}

export default async () => {
  const small = await sideBySide({ calls: 10000 });
  const large = await sideBySide({ calls: 5, resultBytes: 10e6 });
  return [
    { name: "1 KiB call, round trip, p50", unit: "µs", ...small("p50"), atMost: 2 },
    { name: "1 KiB call, round trip, p99", unit: "µs", ...small("p99"), atMost: 3 },
    { name: "10 MB text result", unit: "ms", ...large("p50", 1000), atMost: 3 },
  ];
};
