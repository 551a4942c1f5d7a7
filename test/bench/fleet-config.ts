import { count, job, postgres, s3, sum, t, temporal, tumbling } from "../../app/index.ts";
import { s3Options, temporalAddress } from "../services.ts";
import { workload } from "./workload.ts";

export const { orders } = workload();

/** Lowered only while the first results are made, which is not timed. */
export const effort = { rounds: 20_000 };

/** Rollup behind a function that keeps one core busy, and gives each order's cents back. */
const scored = orders.map({ region: t.int(), cents: t.int() }, ({ region, cents }) => {
  let mixed = cents;
  for (let left = effort.rounds; left > 0; left--) mixed = Math.imul(mixed ^ (mixed >>> 15), 0x2c1b3c6d) | 1;
  return { region, cents: mixed % 2 === 0 ? 0 : cents };
});
export const rollup = job(
  "rollup",
  scored
    .window(tumbling("1m"))
    .groupBy("region")
    .aggregate((order) => ({ orders: count(), cents: sum(order.cents) })),
);

export function fleetConfig({ url, bucket }) {
  const executor = temporal({ address: temporalAddress });
  return { jobs: [rollup], catalog: postgres(url), store: s3({ ...s3Options, bucket }), executor, threads: 1 };
}
