import { avro, job, protobuf, stream } from "../../../app/index.ts";
import { bareDuckDb } from "../bench-project.ts";
import { report } from "../report.ts";
import { timeCatchUp } from "../time-catch-up.ts";
import { inTurns, millions } from "../timing.ts";
import { encodedTopic, filledTopic } from "../topics.ts";
import { byHand, orderOptions, ordersSql, rollupOf } from "../workload.ts";
import { bareProtobuf, framedAvro, framedProtobuf, protoFile, subjects } from "./encodings.ts";
import { startRegistry } from "./registry.ts";

export const orderFormats = {
  avro: {
    title: "Avro from a registry",
    encode: framedAvro,
    formatOf: (registry) => avro({ registry, subject: "avro-orders" }),
  },
  protobuf: {
    title: "Protobuf from a registry",
    encode: framedProtobuf,
    formatOf: (registry) => protobuf({ registry, subject: "protobuf-orders" }),
  },
  "protobuf-file": {
    title: "Protobuf from a file",
    encode: bareProtobuf,
    formatOf: () => protobuf({ file: protoFile, message: "Order" }),
  },
};

/** Catching up with Rollup and the archive on the same orders in each format, against JSON. */
export async function formats({ scale, runs, only = Object.keys(orderFormats) }) {
  const records = Math.ceil(5e6 * scale);
  const duck = await bareDuckDb();
  const { url, stop } = await startRegistry(subjects);
  const expected = await duck.keep(byHand.rollup(ordersSql(0, records)));
  const sideOf = (topic, format) => {
    const rollup = job("rollup", rollupOf(stream("orders", { ...orderOptions, topic, format })));
    return () => timeCatchUp([rollup], (continuum) => duck.check(continuum, rollup, expected));
  };
  const sides = [sideOf(await filledTopic(duck, records, ordersSql), "json")];
  const chosen = only.map((name) => orderFormats[name]);
  for (const { encode, formatOf } of chosen) {
    sides.push(sideOf(await encodedTopic(duck, records, ordersSql, encode), formatOf({ url })));
  }
  const [json, ...others] = await inTurns(runs, sides, 0);
  for (const [at, { title }] of chosen.entries()) {
    report(`Catching up on ${millions(records)} orders in ${title}, to JSON`, [title, others[at]], ["JSON", json], 2);
  }
  stop();
  duck.close();
}
