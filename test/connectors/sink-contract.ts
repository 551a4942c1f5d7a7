import { count, job, type SinkConnector, stream, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import type { Row } from "../../core/base/schema/values.ts";
import { connectSink, delivery, remove, upsert } from "../core/engine/sinks/deliveries.ts";
import { testProject } from "../core/project.ts";

/** A fresh place for a sink to write. */
export interface Destination {
  sink<R>(): SinkConnector<R>;
  /** What a reader finds there, by `_id`, as JSON would have it. */
  rows(): Promise<Record<string, Row>>;
  /** Removes it, as an operator might. */
  destroy(): Promise<void>;
}

const events = stream("events", { columns: { kind: t.string(), at: t.timestamp() }, time: "at" });
const event = (kind: string, minute: number) => ({ kind, at: new Date(Date.UTC(2026, 2, 1, 0, minute)) });
const counts = (least: number, sinks: SinkConnector<{ kind: string; n: number }>[]) =>
  job(
    "counts",
    events
      .window(tumbling("1h"))
      .groupBy("kind")
      .aggregate(() => ({ n: count() }))
      .where((row) => row.n.gte(least).and(row.n.lt(4))),
    { sinks },
  );

const numbersIn = async (place: Destination) =>
  Object.fromEntries(Object.entries(await place.rows()).map(([id, row]) => [id, Number(row.n)]));

/** What every sink that keeps its own cursor must do. */
export function sinkContract(fresh: () => Promise<Destination>): void {
  test("changes apply in order, however often an id recurs, and the cursor outlives the connection", async () => {
    const place = await fresh();
    const sink = await connectSink(place.sink());
    expect(await sink.cursor?.()).toBeUndefined();
    await sink.deliver(
      delivery(1, [
        [upsert("a", { n: 1 }), upsert("b", { n: 1 }), upsert("a", { n: 2 }), remove("b"), remove("never")],
        [],
        [remove("c"), upsert("c", { n: 3 }), upsert("d", { n: 4 })],
      ]),
    );
    await sink.deliver(delivery(2, [[remove("d")], [upsert("b", { n: 5 })]]));
    await sink.deliver(delivery(3, []));
    await sink.close();
    expect(await (await connectSink(place.sink())).cursor?.()).toBe("c3");
    expect(await numbersIn(place)).toEqual({ a: 2, b: 5, c: 3 });
  });

  test("a delivery that fails partway leaves nothing, and can be made again", async () => {
    const place = await fresh();
    const sink = await connectSink(place.sink());
    await sink.deliver(delivery(1, [[upsert("a", { n: 1 })]]));
    // Large enough that some of it has been sent by the time it fails.
    const bulk = Array.from({ length: 8 }, (_, at) => upsert(`x${at}`, { n: at, padding: "x".repeat(400_000) }));
    await expect(sink.deliver(delivery(2, [[remove("a")], bulk, new Error("cut")]))).rejects.toThrow("cut");
    await sink.close();
    const again = await connectSink(place.sink());
    expect([await again.cursor?.(), await numbersIn(place)]).toEqual(["c1", { a: 1 }]);
    await again.deliver(delivery(2, [[upsert("b", { n: 2 })]]));
    expect(await numbersIn(place)).toEqual({ a: 1, b: 2 });
  });

  test("an owner that was paused can't write after the next one has, nor stop it", async () => {
    const place = await fresh();
    const old = await connectSink(place.sink());
    await old.deliver(delivery(1, [[upsert("a", { n: 1 })]]));
    const next = await connectSink(place.sink());
    await next.deliver(delivery(2, [[upsert("a", { n: 2 })]]));
    await expect(old.deliver(delivery(2, [[upsert("a", { n: 99 })]]))).rejects.toThrow();
    await old.close();
    await next.deliver(delivery(3, [[upsert("b", { n: 3 })]]));
    expect(await numbersIn(place)).toEqual({ a: 2, b: 3 });
  });

  test("a reset drops what the sink held", async () => {
    const place = await fresh();
    const sink = await connectSink(place.sink());
    await sink.deliver(delivery(1, [[upsert("a", { n: 1 }), upsert("b", { n: 1 })]]));
    await sink.deliver(delivery(2, [[upsert("b", { n: 2 }), upsert("c", { n: 2 })]], { reset: true }));
    expect(await numbersIn(place)).toEqual({ b: 2, c: 2 });
  });

  test("a sink added later is filled, follows late records and a re-run, and is filled again if destroyed", async () => {
    const place = await fresh();
    const project = await testProject({ jobs: [counts(1, [])] });
    await project.app.append(events, [event("a", 1), event("a", 2), event("b", 3), event("c", 4), event("a", 200)]);
    await project.run();

    let app = await project.another({ jobs: [counts(1, [place.sink()])] });
    const expectRows = async (size: number) => {
      await app.run({ once: true });
      const rows = await app.query("counts");
      expect(rows).toHaveLength(size);
      expect(await numbersIn(place)).toEqual(Object.fromEntries(rows.map((row) => [row._id, row.n])));
    };
    await expectRows(4);
    await app.append(events, [event("a", 5), event("a", 6), event("b", 7)]);
    await expectRows(3);
    app = await project.another({ jobs: [counts(2, [place.sink()])] });
    expect(await app.rerun("counts")).toMatchObject({ removed: 2 });
    await expectRows(1);
    await place.destroy();
    await expectRows(1);
  });

  test("a live run fills a destination that was destroyed under it", async () => {
    const place = await fresh();
    const project = await testProject({ jobs: [counts(1, [place.sink()])] });
    const size = () =>
      expect.poll(async () => Object.keys(await place.rows()).length, { timeout: 60_000, interval: 200 });
    await project.app.append(events, [event("a", 1)]);
    await project.live(async () => {
      await size().toBe(1);
      await place.destroy();
      await project.app.append(events, [event("b", 2)]);
      await size().toBe(2);
    });
  });

  test("a 64-bit integer and a decimal are the same from the log, the archive and the sink", async () => {
    const exact = stream("exact", {
      columns: { big: t.bigint(), price: t.decimal(10, 2), at: t.timestamp() },
      time: "at",
    });
    const place = await fresh();
    const project = await testProject({ jobs: [job("copy", exact, { sinks: [place.sink()] })] });
    const value = '{"big":9223372036854775807,"price":0.10,"at":"2026-03-01T00:00:00Z"}';
    const expected = [{ big: 9223372036854775807n, price: "0.10" }];
    await project.log.append("exact", [[{ value }]]);
    await project.run();
    expect(await project.app.query(exact)).toMatchObject(expected);
    await project.app.archive({ trim: true });
    await project.reopen({ loseCache: true });
    expect(await project.app.query(exact)).toMatchObject(expected);
    expect(await project.app.rerun("copy")).toMatchObject({ added: 0, changed: 0, removed: 0 });
    expect(Object.values(await place.rows())).toMatchObject([{ big: "9223372036854775807", price: "0.10" }]);
  });
}
