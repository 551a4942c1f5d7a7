import { createHash } from "node:crypto";
import { calendar, count, effect, job, session, sum, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { confirmAtOnce } from "../../confirm-at-once.ts";
import { eventually } from "../../deployment.ts";
import { runBy } from "../../paths.ts";
import { choosySink } from "../sinks/choosy-sink.ts";
import { day, jobsOf, openBooks, salesOf } from "./books.ts";

const sha256 = (text: string) => createHash("sha256").update(text).digest("hex");

/** Seals that users have stored depend on every detail of this. */
function hashOf(rows) {
  const digests = rows.map(({ windowStart, windowEnd, shop, total, _id }) =>
    sha256(`${JSON.stringify([+windowStart, +windowEnd, shop, total])}${windowStart * 1000} ${_id}`),
  );
  const sums = [0, 16, 32, 48].map((at) =>
    digests.reduce((sum, hex) => sum + BigInt(`0x${hex.slice(at, at + 16)}`), 0n),
  );
  return sha256([rows.length, ...sums].join(" "));
}

test("late records change no sealed row, reach no sink, and are booked in the first open period", async () => {
  const { sink, state } = choosySink(() => false);
  const called = [];
  const sinks = [
    sink,
    effect("notify", { when: "complete" }, ({ shop, total }) => void called.push(`${shop} ${total}`)),
  ];
  const { project, append, sell, rows, adjustments } = await openBooks(jobsOf({ sinks }));
  await sell("1 a 10", "1 b 5", "2 a 1", "3 a 1");
  const { sealedTo, seals } = await project.app.seal("daily", { to: day(2) });
  expect(sealedTo).toBe(day(2));
  expect(seals).toEqual([
    {
      action: "seal",
      at: expect.stringMatching(/^2026-06-01T/),
      from: null,
      to: day(2),
      version: project.internals.job("daily").version,
      rows: 2,
      hash: hashOf(await project.app.query("daily", { to: day(2) })),
      offsets: [{ stream: "sales", source: expect.any(Number), partition: 0, from: "0", to: "4" }],
    },
  ]);
  expect((await project.app.seal("daily", { to: day(2) })).seals).toEqual([]);

  const [taken, calls] = [state.taken.length, called.length];
  await append("1 a 2", "1 b -5", "1 c 7");
  await runBy(project, "tick");
  expect(await rows()).toEqual(["1 a 10 sealed", "1 b 5 sealed", "2 a 1 complete", "3 a 1 provisional"]);
  expect([state.taken.length, state.rows.size, called.length]).toEqual([taken, 4, calls]);
  expect(await project.app.query("daily", { to: day(3), require: "complete" })).toHaveLength(3);
  expect(await adjustments()).toEqual([
    "a changed 10 12 by records",
    "b removed 5 undefined by records",
    "c added undefined 7 by records",
  ]);
  const first = ["2 a records 2", "2 b records -5", "2 c records 7"];
  expect(await rows("booked")).toEqual(first.map((row) => `${row} provisional`));

  await project.app.seal("daily", { to: day(3) });
  await sell("1 a -2", "2 a 4");
  expect(await adjustments()).toEqual([
    "b removed 5 undefined by records",
    "c added undefined 7 by records",
    "a changed 1 5 by records",
  ]);
  expect(await rows("booked")).toEqual([...first.map((row) => `${row} complete`), "3 a records 2 provisional"]);
  expect(await project.app.verify()).toMatchObject({
    faults: [],
    jobs: [{ sealsChecked: 2, slicesNotChecked: 0 }, {}],
  });
});

test("new code and a re-run change no sealed row, and records and code are each charged with their share", async () => {
  const { project, append, sell, rows, adjustments } = await openBooks();
  await sell("1 a 10", "1 b 5", "2 a 3", "3 a 1");
  await project.app.seal("daily", { to: day(3) });
  const sealed = ["1 a 10 sealed", "1 b 5 sealed", "2 a 3 sealed"];

  const doubled = await project.another({ jobs: jobsOf({ rate: 2 }) });
  const byCode = ["b changed 5 10 by code", "a changed 3 6 by code"];
  expect(await adjustments(doubled), "before it has run").toEqual(["a changed 10 20 by code", ...byCode]);
  await doubled.run({ once: true });
  expect(await rows("booked", doubled), "history is left until something touches it").toEqual([]);

  await append("1 a 1");
  await doubled.run({ once: true });
  expect(await adjustments(doubled)).toEqual(["a changed 10 22 by records and code", ...byCode]);
  expect(await rows("booked", doubled)).toEqual(
    ["3 a code 10", "3 a records 2", "3 b code 5"].map((row) => `${row} provisional`),
  );

  expect(await doubled.rerun("daily", { dryRun: true, diff: true })).toMatchObject({
    changed: 0,
    rows: [],
    sealedTo: day(3),
  });
  for (let turn = 0; turn < 2; turn++)
    expect(await doubled.rerun("daily")).toMatchObject({ changed: 0, sealedTo: day(3) });
  expect(await rows("daily", doubled)).toEqual([...sealed, "3 a 2 provisional"]);
  expect(await rows("booked", doubled)).toEqual(
    ["3 a code 13", "3 a records 2", "3 b code 5"].map((row) => `${row} provisional`),
  );
  expect((await doubled.verify()).faults).toEqual([]);

  const inTokyo = salesOf()
    .window(calendar("day", { zone: "Asia/Tokyo" }))
    .groupBy("shop");
  const shifted = await project.another({
    jobs: [
      job(
        "daily",
        inTokyo.aggregate(({ cents }) => ({ total: sum(cents) })),
      ),
    ],
  });
  await expect(shifted.run({ once: true })).rejects.toThrow("starts at 2026-03-02T15:00:00.000Z and goes on past that");

  const byShop = salesOf().window(tumbling("1d")).groupBy("shop");
  for (const [change, flow] of [
    ["has no such column", byShop.aggregate(() => ({ sales: count() }))],
    ["gives it the type string", byShop.aggregate(() => ({ total: count() })).extend(({ shop }) => ({ total: shop }))],
  ]) {
    const lossy = await project.another({ jobs: [job("daily", flow)] });
    await expect(lossy.run({ once: true })).rejects.toThrow(
      `sealed with a column "total" of type int, and this code ${change}`,
    );
  }
});

test("unsealing gives sinks today's answer, tells effects what records changed, and moves earlier adjustments back", async () => {
  const { sink, state } = choosySink(() => false);
  const called = [];
  const sinks = [sink, effect("notify", {}, ({ total }) => void called.push(total))];
  const { project, sell, rows, adjustments } = await openBooks(jobsOf({ sinks }));
  await sell("1 a 10", "2 a 20", "2 b 5", "4 a 1");
  await project.app.seal("daily", { to: day(4) });
  await sell("1 a 1", "2 a 2", "2 b -5");
  const calls = called.length;

  expect(await project.app.unseal("daily", { from: day(2) })).toMatchObject({ sealedTo: day(2), changed: 2 });
  expect(await rows()).toEqual(["1 a 10 sealed", "2 a 22 complete", "4 a 1 provisional"]);
  expect(await adjustments()).toEqual(["a changed 10 11 by records"]);
  expect(await rows("booked")).toEqual(["2 a records 1 provisional"]);
  await project.run();
  expect([...state.rows.values()].map(({ total }) => total)).toEqual([10, 22, 1]);
  await sell("2 a 1");
  expect(called.slice(calls)).toEqual([22, 23]);

  const { seals } = await project.app.seals("daily");
  expect(seals.map(({ action, from, to, rows }) => [action, from, to, rows])).toEqual([
    ["seal", null, day(4), 3],
    ["unseal", day(2), day(4), undefined],
    ["reseal", null, day(2), 1],
  ]);
  expect((await project.app.seals("daily", { limit: 1 })).seals).toEqual(seals.slice(-1));
  expect(await project.app.verify()).toMatchObject({ faults: [], jobs: [{ sealsChecked: 1 }, {}] });
  expect(await project.app.unseal("daily", { from: day(3) })).toMatchObject({ seals: [], changed: 0 });
});

test("sealing is refused inside a window, where rows are not complete, and for rows over all time", async () => {
  const sales = salesOf();
  const inAuckland = sales
    .window(calendar("month", { zone: "Pacific/Auckland" }))
    .aggregate(() => ({ sales: count() }));
  const ever = sales.groupBy("shop").aggregate(() => ({ sales: count() }));
  const { project, append, sell, rows } = await openBooks([
    ...jobsOf({ sales }),
    job("monthly", inAuckland),
    job("ever", ever),
  ]);
  const { app } = project;
  await expect(app.seal("daily", { to: day(2) })).rejects.toThrow("has never run");
  await sell("1 a 10", "2 a 1");

  await expect(app.seal("daily", { to: "2026-03-01T12:00" })).rejects.toThrow(`Choose ${day(1)} or ${day(2)}.`);
  await expect(app.unseal("daily", { from: "2026-03-01T12:00" })).rejects.toThrow("is inside a window");
  await expect(app.seal("monthly", { to: day(1) })).rejects.toThrow("Choose 2026-02-28T11:00:00.000Z or");
  await expect(app.seal("ever", { to: day(2) })).rejects.toThrow("cover all time");
  expect(() => job("ever", ever, { seal: { after: "1d" } })).toThrow("cover all time");
  await expect(app.seal("daily", { to: day(3) })).rejects.toMatchObject({
    name: "IncompleteError",
    ranges: [{ from: day(2), to: day(3), status: "provisional" }],
  });

  await append("1 a 1");
  await (await project.another({ jobs: [], streams: [sales] })).run({ once: true });
  await expect(app.seal("daily", { to: day(2) })).rejects.toThrow('"daily" is stale from');
  expect(await rows()).toEqual(["1 a 10 stale", "2 a 1 provisional"]);
  expect(await app.adjustments("daily")).toMatchObject({ sealedTo: null, rows: [] });
});

test("sealed rows outlive the job's keep and their records, and a late record is then reported as unknown", async () => {
  confirmAtOnce();
  const sales = salesOf({ archive: { keep: "5d" } });
  const { project, sell, rows } = await openBooks(jobsOf({ sales, keep: "3d" }));
  await sell("1 a 10", "2 a 1");
  await project.app.seal("daily", { to: day(2) });
  await project.app.archive();
  await sell("20 a 1");
  await project.run();
  expect(await project.app.query("sales")).toHaveLength(1);

  await sell("1 a 5");
  expect((await rows())[0]).toBe("1 a 10 sealed");
  expect(await project.app.adjustments("daily")).toMatchObject({
    rows: [],
    unsettled: [{ from: day(1), to: day(2), status: "gap" }],
  });
  expect(await project.app.verify()).toMatchObject({ faults: [], jobs: [{ sealsChecked: 1 }, {}] });
});

test("a job seals by itself as the frontier passes, and after an unseal only once it has been sealed by hand", async () => {
  const sales = salesOf();
  const visits = sales
    .window(session("1h"))
    .groupBy("shop")
    .aggregate(({ cents }) => ({ total: sum(cents) }));
  const seal = { after: "2d" } as const;
  const { project, sell } = await openBooks([...jobsOf({ sales, seal }), job("visits", visits, { seal })]);
  const sealedTo = async (name = "daily") => (await project.app.seals(name)).sealedTo;
  await sell("1 a 10", "3 a 1");
  expect(await sealedTo()).toBe(day(1));
  await sell("4 a 1");
  expect([await sealedTo(), await sealedTo("visits")]).toEqual([day(2), "2026-03-02T01:00:00.000Z"]);

  await project.app.unseal("daily", { from: day(1) });
  await sell("6 a 1");
  expect(await sealedTo()).toBe(null);
  await project.app.seal("daily", { to: day(2) });
  await project.run();
  expect(await sealedTo()).toBe(day(4));

  const doubled = await project.another({ jobs: jobsOf({ sales, seal, rate: 2 }) });
  await doubled.advance("sales", day(10));
  await doubled.run({ once: true });
  expect(project.warnings).toEqual([expect.stringContaining(`can't be sealed past ${day(4)}, since it is outdated`)]);
});

test("beside a live run and its late records, each is either in the sealed row or in an adjustment", async () => {
  const sales = salesOf();
  const running = sales.process("running", {
    key: "shop",
    columns: { shop: t.string(), total: t.int() },
    onEvent({ shop, cents }, state, emit) {
      state.set("total", (state.get<number>("total") ?? 0) + cents);
      emit({ shop, total: state.get<number>("total") });
    },
  });
  const { project, append, sell, rows } = await openBooks([...jobsOf({ sales }), job("running", running)]);
  await sell("1 a 1", "2 a 100", "3 a 1000");
  const other = await project.another();
  await project.live(async () => {
    const sealing = Promise.all(["daily", "running"].map((name) => other.seal(name, { to: day(3) })));
    for (let late = 0; late < 10; late++) await append("1 a 1");
    await sealing;
    const [sealed, sealedCalls] = [
      await other.query("daily", { to: day(3) }),
      await other.query("running", { to: day(3) }),
    ];
    await append("1 a 1", "3 a 1000");
    await other.run({ once: true });

    await eventually(async () => (await other.query("running")).at(-1)?.total).toBe(2112);
    expect(await other.query("daily", { to: day(3) })).toEqual(sealed);
    expect(await other.query("running", { to: day(3) })).toEqual(sealedCalls);
    expect(await rows("booked")).toEqual([`3 a records ${12 - sealed[0].total} provisional`]);
    expect((await other.adjustments("running")).rows.at(-1)).toMatchObject({ after: { total: 112 }, cause: "records" });
  });
  expect((await other.verify()).faults).toEqual([]);
  expect(project.warnings).toEqual([]);
});
