import { count, effect, job, sql, t, table } from "continuum-pipeline";
import { describe, expect, test } from "vitest";
import { shardedSteps } from "../../../core/operators/common/analysis/shards.ts";
import { checkPartners } from "../../../core/operators/join/partners.ts";
import { eventStream, second } from "../counting.ts";
import { runBy, withLimits } from "../paths.ts";
import { testProject } from "../project.ts";
import { setLimits } from "../set-limits.ts";

const [left, right] = [eventStream("left"), eventStream("right")];
const prices = table("prices", {
  columns: { at: t.timestamp(), k: t.string(), v: t.int() },
  key: "k",
  time: "at",
  lateness: "0s",
});
const record = (time: number, k: string | null, v: number) => ({ at: second(time), k, v });
const joined = (options, other = right) =>
  left.join("r", other, { on: { k: "k" }, ...(other !== prices && { within: { after: "5s" } }), ...options });
const isDearer = (l, r) => r.v.gt(l.v);
const failed = "a partner was there but failed the condition";

const flows = {
  full: joined({ type: "full" }),
  "full-first": joined({ type: "full", pick: "first" }),
  "full-where": joined({ type: "full", where: isDearer }),
  semi: joined({ type: "semi" }),
  anti: joined({ type: "anti", where: (l, r) => sql`${r.v} > ${l.v}` }),
  "first-dearer": joined({ type: "left", pick: "first", where: isDearer }),
  previous: left.join("r", left, {
    on: { k: "k" },
    within: { before: "forever", after: "-1ms" },
    type: "left",
    pick: "latest",
  }),
  ever: joined({ type: "anti", within: { after: "forever" } }),
  overflows: joined({
    type: "left",
    where: (_, r) =>
      r.v
        .mul(2 ** 52)
        .mul(100)
        .mod(7)
        .add(1)
        .gt(0),
  }),
  "price-before": joined({ type: "left", within: { before: "forever", after: "-1ms" } }, prices),
  "price-dearer": joined({ type: "semi", where: isDearer }, prices),
  firsts: left.distinct({ by: "k", within: "forever" }),
};

describe.each([
  ["tick", {}],
  ["bulk", {}],
  ["bulk", { busyJoinKeyRows: 0 }],
] as const)("by %s, with the limits %j", (path, lowered) => {
  test("each type of join gives its rows, and explains its unmatched records", async () => {
    setLimits(lowered);
    const jobs = Object.entries(flows).map(([name, flow]) => job(name, flow));
    const project = await testProject({ jobs });
    const { app } = project;
    /** Each row as its left value and its partner's. */
    const pairs = async (name: string) =>
      (await app.query(name)).map((row) => ("r" in row ? `${row.v}:${row.r?.v ?? null}` : `${row.v}`)).join(" ");

    await app.append(left, [record(10, "a", 10), record(11, "b", 11), record(12, null, 12), record(40, "a", 13)]);
    await app.append(right, [record(11, "a", 5), record(15, "a", 30), record(17, "b", 6), record(18, null, 7)]);
    await app.append(prices, [record(1, "a", 2), record(10, "a", 12)]);
    expect(await runBy(project, path)).toEqual([path]);
    for (const source of [left, right, prices]) await app.advance(source, second(100));
    await project.run();

    const rows = Object.fromEntries(await Promise.all(jobs.map(async ({ name }) => [name, await pairs(name)])));
    expect(rows).toEqual({
      full: "10:5 10:30 11:null 12:null null:6 null:7 13:null",
      "full-first": "10:5 11:null 12:null null:6 null:7 13:null",
      "full-where": "10:30 11:null null:5 12:null null:6 null:7 13:null",
      semi: "10",
      anti: "11 12 13",
      "first-dearer": "10:30 11:null 12:null 13:null",
      previous: "10:null 11:null 12:null 13:10",
      ever: "12 13",
      overflows: "10:5 11:null 12:null 13:null",
      "price-before": "10:2 11:null 12:null 13:12",
      "price-dearer": "10",
      firsts: "10 11 12",
    });
    expect((await app.rejects("overflows")).rejects).toMatchObject([
      { step: 'step 1 (join "r")', time: second(10).toISOString(), record: { v: 10, r: { v: 30 } } },
    ]);

    expect((await app.joins("full-where", { side: "right" })).records).toMatchObject([
      { key: "a", state: "expired", reason: "condition", miss: failed },
      { key: "b", state: "expired", reason: null },
      { key: null, state: "expired", reason: null },
    ]);
    expect((await app.joins("full-where", { summary: true })).joins).toMatchObject([
      { left: { matched: 1, failedCondition: 0 }, right: { matched: 1, failedCondition: 1 }, delayMs: { min: 5000 } },
    ]);
    const [order, cheap, dear] = (await app.joins("full-where", { key: "a" })).records;
    expect(order).toMatchObject({ partners: [dear.id], failedCondition: [cheap.id] });
    expect(cheap).toMatchObject({ partners: [], failedCondition: [order.id], nearMiss: { byMs: 29_000 } });
    expect((await app.joins("price-dearer", { key: "a" })).records).toMatchObject([
      { state: "matched", partners: [expect.any(String)], failedCondition: [] },
      { reason: "condition", miss: failed, partners: [], failedCondition: [expect.any(String)] },
    ]);

    // A join that waits for ever settles nothing, and a partner of any age still counts.
    expect((await app.query("ever")).map((row) => row._status)).toEqual(["provisional", "provisional"]);
    expect((await app.joins("ever", { key: "a", side: "left" })).records).toMatchObject([
      { state: "matched" },
      { state: "pending", reason: "waiting", deadline: null },
    ]);
    await app.append(right, [record(500, "a", 1)]);
    await app.append(left, [record(13, "b", 14), record(2, "a", 15)]);
    await runBy(project, path);
    expect([await pairs("ever"), await pairs("firsts")]).toEqual(["12", "15 11 12"]);
    expect(await pairs("full")).toBe("15:null 10:5 10:30 11:null 12:null 14:6 null:7 13:null null:1");
    expect(project.warnings).toEqual([]);
  });
});

test("names stay names, a semi join may share a column's, and partners count before the condition", async () => {
  const odd = `it's "odd"; --`;
  const renamed = (flow) => flow.select((row) => ({ [odd]: row.k, v: row.v }));
  const options = { on: { [odd]: odd }, within: {}, where: (l, r) => r[odd].eq(odd).and(l[odd].eq(odd)) };
  const full = job("full", renamed(left).join(`${odd}!`, renamed(right), { ...options, type: "full" }));
  const semi = job("semi", renamed(left).join(odd, renamed(right), { ...options, type: "semi" }));
  const project = await testProject({ jobs: [full, semi] });
  for (const side of [left, right]) await project.app.append(side, [record(1, odd, 1), record(2, "plain", 2)]);
  await project.run();
  expect(await project.app.query(semi)).toMatchObject([{ [odd]: odd, v: 1 }]);
  expect((await project.app.query(full)).map((row) => [row[odd], row[`${odd}!`]?.[odd]])).toEqual([
    [odd, odd],
    ["plain", undefined],
    [null, "plain"],
  ]);

  await project.app.append(right, [record(2, "plain", 3)]);
  await expect(withLimits({ partnersMax: 1 }, () => runBy(project, "tick"))).rejects.toThrow(
    /has over 1 partners.*They count before "where"/s,
  );
});

test("a mistake in a condition's template is refused when the project opens", async () => {
  const jobs = [job("wrong", joined({ where: (l, r) => sql`no_such_function(${l.v}, ${r.v})` }))];
  await expect(testProject({ jobs })).rejects.toThrow(/step 1 \(join "r"\).*no_such_function/s);
});

const expiring = eventStream("expiring", { archive: { keep: "1d" } });
const forEver = { within: { after: "forever" } };

test.each([
  [() => joined({ within: { after: "-1ms" } }), /"within" is empty: no time is from "0s" before a record to "-1ms"/],
  [() => joined({ within: { before: "-2h", after: "1h" } }), /"within" is empty/],
  [() => joined({ within: { before: "-forever" } }), /"-forever", which is not a duration/],
  [() => joined({ within: "1h" }), /expected both ends, as in/],
  [() => joined({ type: "right" }), /Option "type"/],
  [() => joined({ where: "v > 1" }), /Option "where": give a function/],
  [() => joined({ where: (l) => l.v }), /where needs a boolean/],
  [() => joined({ where: (l, r) => l.v.gt(0) && r.v.gt(0) }), /JavaScript's &&/],
  [() => joined({ where: (l) => l.r.v.gt(0) }), /There is no column "r"/],
  [() => joined({ where: (_, r) => r.price.gt(0) }), /There is no column "price" in "r"/],
  [() => joined({ type: "full" }, prices), /a join with one can't be "full"/],
  [() => joined({ within: { before: "forever", after: "1s" } }, prices), /as of the left row's time/],
  [() => joined(forEver, expiring), /waits for ever for a partner, but stream "expiring" expires/],
  [() => expiring.join("r", right, { on: { k: "k" }, ...forEver }), /give "after" a duration/],
  [
    () => expiring.join("r", right, { on: { k: "k" }, within: { before: "forever" }, type: "full" }),
    /waits for ever.*give "before" a duration/s,
  ],
  [() => expiring.distinct({ by: "k", within: "forever" }), /"distinct" step looks back for ever, but stream/],
])("what can't work is refused when the job is built: %#", (flow, problem) => {
  expect(() => job("refused", flow())).toThrow(problem);
});

test("nothing may wait for the rows of an endless join to be complete, even through another job", () => {
  const results = job("endless", joined(forEver)).results();
  expect(() => job("sealed", results, { seal: { after: "1d" } })).toThrow(/never complete, and can't be sealed/);
  const sinks = [effect("mail", { when: "complete" }, () => {})];
  expect(() => job("mailed", joined(forEver), { sinks })).toThrow(/sink "mail" would never be given one/);
});

test("a group by a full join's key is not split with it, since every shard has rows with a null there", () => {
  const splitAt = (type: string) => {
    const counts = joined({ type })
      .groupBy("k")
      .aggregate(() => ({ n: count() }));
    return shardedSteps(job("any", counts).spec.plan).map(({ kind }) => kind);
  };
  expect(["full", "left", "anti"].map(splitAt)).toEqual([["join"], ["aggregate"], ["aggregate"]]);
});

test("a join keeps only the columns that its condition and later steps read", () => {
  const counts = joined({ type: "anti", where: (_, r) => r.v.gt(0) }).select(({ at }) => ({ at }));
  const { input } = job("any", counts).spec.plan;
  expect([input.left, input.right].map(({ columns }) => Object.keys(columns))).toEqual([
    ["at", "k"],
    ["k", "v"],
  ]);
});

test.each([
  [100_000, false],
  [10_000, false],
  [1000, true],
  [20, true],
])("with %i keys among 100,000 rows, whether pairs are sought by time too is %s", async (keys, hasBusyKeys) => {
  const project = await testProject({ streams: [left] });
  const rows = `(SELECT (range % ${keys})::VARCHAR AS k, range * 1000000 AS _time FROM range(100000))`;
  const { plan } = job("any", joined({})).spec;
  const sides = await project.internals.runtime.tasks.run(undefined, ({ sql }) => checkPartners(sql, plan, rows, rows));
  expect(sides).toMatchObject({ hasBusyKeys });
});
