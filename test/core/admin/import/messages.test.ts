import { expect, test } from "vitest";
import { stream, t } from "../../../../app/index.ts";
import { orderColumns, project } from "./project.ts";

const columns = {
  id: t.int().fromKey("order", "id"),
  trace: t.string().nullable().fromHeader("trace-id"),
  city: t.string().from("address", "city"),
  at: t.timestamp().fromTimestamp(),
};
const scattered = { streams: [stream("orders", { columns, time: "at" })] };
const [at, long] = [new Date("2024-03-01T09:05:00Z"), "é".repeat(200)];
const expected = [
  { id: 1, trace: long, city: "Oslo", at },
  { id: 2, trace: null, city: "Rome", at },
];
const csv = `id,trace-id,address.city,at\n1,${long},Oslo,1 Mar 2024 9:05\n2,,Rome,${at.toISOString()}\n`;
const json = expected.map(({ city, ...rest }) => JSON.stringify({ ...rest, address: { city } })).join("\n");

test.each([
  ["CSV", false, csv],
  ["CSV", true, csv],
  ["JSON", false, json],
])("each column of %s goes where the stream looks for it (archive: %s)", async (_, archive, contents) => {
  const { ingest, rows } = await project(scattered);
  await ingest(contents, { archive });
  expect(await rows()).toEqual(expected);
});

test("the log is never left to date a record", async () => {
  await expect((await project(scattered)).ingest(`${csv}3,,Bern,soon\n`)).rejects.toThrow(/timestamp.*line 4/);
});

test("extra fields and the key stay in the log, for a stream that wants them later", async () => {
  const wider = stream("wider", {
    topic: "orders",
    columns: { ...orderColumns, note: t.string(), key: t.string().fromKey() },
    time: "placedAt",
  });
  const narrow = stream("orders", { columns: orderColumns, time: "placedAt" });
  const { ingest, continuum } = await project({ streams: [narrow, wider] });
  await ingest("orderId,shop,price,placedAt,note\na,north,1,2024-03-01,first\n", { key: "shop" });
  await ingest('{"orderId":"b","shop":"south","price":1,"placedAt":"2 Mar 2024","note":"second"}', { key: "orderId" });
  await continuum.run({ once: true });
  expect(await continuum.query(wider)).toMatchObject([
    { note: "first", key: "north" },
    { note: "second", key: "b" },
  ]);
});
