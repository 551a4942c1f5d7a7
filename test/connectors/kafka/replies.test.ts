import fc from "fast-check";
import { expect, test } from "vitest";
import * as admin from "../../../connectors/kafka/protocol/admin-requests.ts";
import { offsetForLeaderEpoch } from "../../../connectors/kafka/protocol/epochs.ts";
import { fetchBatches, listOffsets } from "../../../connectors/kafka/protocol/reading.ts";
import { metadata } from "../../../connectors/kafka/protocol/topics.ts";
import { apiVersions } from "../../../connectors/kafka/protocol/versions.ts";
import { WireReader, WireWriter } from "../../../connectors/kafka/protocol/wire.ts";
import * as writing from "../../../connectors/kafka/protocol/writing.ts";
import { ContinuumError } from "../../../core/base/errors.ts";
import { damaged, edits } from "../../damage.ts";
import { seeded } from "../../laws/seeds.ts";

const leader = { partition: 0, address: undefined, epoch: 0, offset: 0 };
const fetch = { topic: "t", positions: [leader], bytes: 1, holdMs: 0 };
const [id, producer] = [
  { id: "i", prefix: "i" },
  { id: 1n, epoch: 0 },
];
const requests = [
  apiVersions,
  metadata("t"),
  listOffsets(new Map(), "end"),
  fetchBatches(fetch),
  fetchBatches({ ...fetch, topicId: "id" }),
  offsetForLeaderEpoch("t", leader, 0),
  admin.createTopic("t", {}),
  admin.topicConfigs("t", []),
  admin.findGroup("g"),
  admin.commitOffsets("g", "t", new Map()),
  writing.initProducer(id, 1),
  writing.addPartitions(id, producer, []),
  writing.produce(id, [{ topic: "t", partition: 0 }]),
  writing.endTransaction(id, producer, "commit"),
];

/** A reply that has all that a request reads, made by writing down each field as it is asked for. */
function soundReply(request, version, isFlexible) {
  const writer = new WireWriter(isFlexible);
  const field = (method, value) => () => {
    writer[method](value);
    return value;
  };
  const array = (read) => {
    const items = [];
    writer.array([1, 2], () => items.push(read()));
    return items;
  };
  const skip = (length) => String(writer.raw(Buffer.alloc(length)));
  const numbers = Object.fromEntries(["int8", "int16", "int32", "int64"].map((name) => [name, field(name, 0)]));
  const structures = (read) => array(() => [read(), writer.tags()][0]);
  const others = { bigint: field("int64", 0n), string: field("string", "t"), bytes: field("bytes", Buffer.of(1, 2)) };
  request.read({ ...numbers, ...others, throttle: numbers.int32, text: skip, skip, array, structures }, version);
  return writer.finish();
}

const replies = requests.flatMap((request) => {
  const { version: newest, oldestVersion = newest, flexibleFrom = Infinity } = request;
  return Array.from({ length: newest - oldestVersion + 1 }, (_, at) => {
    const version = oldestVersion + at;
    const isFlexible = version >= flexibleFrom;
    const read = (bytes) => request.read(new WireReader(bytes, isFlexible), version);
    return { name: `${request.name} ${version}`, read, sound: soundReply(request, version, isFlexible) };
  });
});

test("a damaged reply to any request, in any version, gives a value or an error with a remedy", () => {
  for (const { read, sound } of replies) read(sound);
  const outcomes = new Set();
  const law = fc.property(fc.noBias(fc.constantFrom(...replies)), edits, ({ read, sound }, changes) => {
    try {
      read(damaged(sound, changes));
      outcomes.add("value");
    } catch (error) {
      if (!(error instanceof ContinuumError)) throw error;
      outcomes.add(error.kind);
    }
  });
  fc.assert(law, seeded(1, 4000));
  expect([...outcomes]).toEqual(expect.arrayContaining(["value", "unavailable"]));
  expect(outcomes).not.toContain("bug");
});
