import { beforeAll, describe, expect, test } from "vitest";
import { freshName, freshTopic } from "../../services.ts";
import { readTopic } from "../collected-records.ts";
import { javaClient, kcat, testLog, valuesIn } from "./broker.ts";
import { storedBatches } from "./stored-batches.ts";

const codecs = ["none", "gzip", "snappy", "lz4", "zstd"];
const messages = Array.from({ length: 5000 }, (_, index) => ({
  key: "é".repeat(index % 3) + index,
  value: `value ${index}`.repeat(20),
}));
const values = messages.map(({ value }) => value);

describe("the Java producer", () => {
  const prefix = freshName();
  beforeAll(async () => {
    await Promise.all(
      codecs.map((codec) => freshTopic({ name: `${prefix}-${codec}`, partitions: codec === "none" ? 7 : 1 })),
    );
    await javaClient("produce", prefix, String(messages.length), ...codecs);
  });

  test.each(codecs.slice(1))("its %s batches are read", async (codec) => {
    const [first] = await storedBatches(`${prefix}-${codec}`);
    expect(first?.codec).toBe(codecs.indexOf(codec));
    expect(first?.payload.includes("SNAPPY")).toBe(codec === "snappy");
    expect(await valuesIn(await testLog(), `${prefix}-${codec}`)).toEqual(values);
  });

  test("our keys go to the partitions that it picks", async () => {
    const log = await testLog({ partitions: 7 });
    const ours = freshName();
    await log.append(ours, [messages]);
    const keysIn = async (topic: string) =>
      (await readTopic(log, topic)).map((records) => records.map(({ key }) => String(key)));
    const theirs = await keysIn(`${prefix}-none`);
    expect(theirs.flat()).toHaveLength(messages.length);
    expect(await keysIn(ours)).toEqual(theirs);
  });
});

describe("librdkafka", () => {
  test.each(codecs)("its %s batches are read", async (codec) => {
    const topic = await freshTopic();
    await kcat(
      ["-P", "-t", topic, "-X", `compression.codec=${codec}`, "-X", "linger.ms=100"],
      `${values.join("\n")}\n`,
    );
    expect((await storedBatches(topic)).map((batch) => batch.codec)).toContain(codecs.indexOf(codec));
    expect(await valuesIn(await testLog(), topic)).toEqual(values);
  });

  test("its nulls and repeated headers are read", async () => {
    const topic = await freshTopic();
    await kcat(["-P", "-t", topic, "-K:", "-Z", "-H", "a=1", "-H", "constructor", "-H", "a="], "k:\n:null\n");
    const headers = [
      ["a", Buffer.from("1")],
      ["constructor", null],
      ["a", Buffer.alloc(0)],
    ];
    expect((await readTopic(await testLog(), topic)).flat()).toMatchObject([
      { key: Buffer.from("k"), value: null, headers },
      { key: null, value: Buffer.from("null"), headers },
    ]);
  });

  test("it reads what we append", async () => {
    const topic = await freshTopic();
    const log = await testLog();
    await log.append(topic, [
      [
        {
          key: "k",
          value: "é",
          headers: [
            ["b", "1"],
            ["a", null],
            ["b", "2"],
          ],
          loggedAt: 1234,
        },
      ],
    ]);
    expect(await kcat(["-C", "-e", "-t", topic, "-X", "check.crcs=true", "-f", "%k %s %T %h"])).toBe(
      "k é 1234 b=1,a=NULL,b=2",
    );
  });
});
