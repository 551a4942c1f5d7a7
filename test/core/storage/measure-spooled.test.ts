import { stream, t } from "continuum-pipeline";
import fc from "fast-check";
import { expect, test } from "vitest";
import { allTime } from "../../../core/base/time/ranges.ts";
import { decode } from "../../../core/storage/source/decode/decode.ts";
import { measure } from "../../../core/storage/source/measure.ts";
import { measureSpooled } from "../../../core/storage/source/measure-spooled.ts";
import { seeded } from "../../laws/seeds.ts";
import { addRecord, finish, spooling } from "./spooling.ts";

const { sql, task, newSpool } = await spooling();
const { spec } = stream("events", { columns: { at: t.timestamp({ unit: "ms" }) }, time: "at" });

/** Each record is a partition and a time, which is null for a tombstone. Every seventh ends a group. */
function spooled(records) {
  const spool = newSpool(spec);
  for (const [offset, [partition, at]] of records.entries()) {
    addRecord(spool, { partition, offset, loggedAt: 0, value: at === null ? null : Buffer.from(`{"at":${at}}`) });
    if (offset % 7 === 6) spool.seal();
  }
  return finish(spool);
}

const spanOf = (partition, from = 0, to = 100, onTimeUntil = allTime.to) => ({
  lane: `0/${partition}`,
  from,
  to,
  onTimeUntil,
});

test("a spool's own counts and times are those that SQL finds", async () => {
  const spans = [0, 1, 2].map((partition) => spanOf(partition));
  const times = fc.uniqueArray(fc.integer({ min: 0, max: 20_000 }), { maxLength: 60, size: "max" });
  const records = times.chain((all) =>
    fc.tuple(...all.map((at) => fc.tuple(fc.nat(1), fc.option(fc.constant(at), { freq: 8 })))),
  );
  const law = fc.asyncProperty(records, async (all) => {
    const messages = await spooled(all);
    const { table } = await decode(task, spec, messages);
    const expected = await measure(sql, spec, table, spans);
    const found = measureSpooled(messages.times, all.length, spans);
    // A span with no record has no offset of a newest one.
    const comparable = ({ spans, ...rest }) => ({
      ...rest,
      spans: spans.map((span) => (span.lastTimes.length > 0 ? span : { ...span, newestOffset: 0 })),
    });
    expect(comparable(found)).toEqual(comparable(expected));
  });
  await fc.assert(law, seeded(1, 25));
});

test("it leaves to SQL a read with a reject, a record that is dated too late, or a run across two spans", async () => {
  const { times } = await spooled([
    [0, 5],
    [0, 9],
  ]);
  expect(measureSpooled(times, 2, [spanOf(0, 0, 2, 10)])).toMatchObject({ accepted: 2 });
  expect(measureSpooled(times, 2, [spanOf(0, 0, 2, 9)])).toBeUndefined();
  expect(measureSpooled(times, 2, [spanOf(0, 0, 1), spanOf(0, 1, 2)])).toBeUndefined();
  expect(
    (
      await spooled([
        [0, 5],
        [0, '"soon"'],
      ])
    ).times,
  ).toBeUndefined();
});
