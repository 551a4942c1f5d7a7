import {
  avg,
  count,
  countDistinct,
  defineAggregate,
  job,
  max,
  previous,
  quantile,
  stream,
  sum,
  t,
  tumbling,
} from "continuum-pipeline";
import { expect, test } from "vitest";
import { runBy } from "../../paths.ts";
import { columnsOnly, testProject } from "../../project.ts";
import { setLimits } from "../../set-limits.ts";
import { expectRerunToAgree } from "../live/batches.ts";
import { expectEveryAggregateToAgree } from "./history.ts";

const odd = 'a"b; --';
const payments = stream("payments", {
  columns: {
    [odd]: t.string().nullable(),
    rowid: t.string().nullable(),
    cents: t.int(),
    wide: t.decimal(38, 0),
    at: t.timestamp(),
  },
  time: "at",
});
const most = Number.MAX_SAFE_INTEGER;
const wide = (digit) => `${digit}${"0".repeat(37)}`;
const payment = (card, rowid, at, cents = 1, digit = 0) => ({ [odd]: card, rowid, cents, wide: wide(digit), at });
// "late" arrives last, and "tie" has the time of the record before it.
const batches = [
  [payment("x", "a", 0, most, 6), payment(null, "n1", 1), payment("x", null, 9, 1, 6), payment("x", "tie", 9, -5, -6)],
  [payment("x", "d", 10, 2, -6), payment(null, "n2", 2), payment("x", "e", 20, 3)],
  [payment("x", "late", 15, 4)],
];
const joined = defineAggregate({ returns: t.string(), start: () => "", add: (all, id) => all + id, finish: String });
const byCard = { by: odd, within: "10ms" };

/** Each job's flow, the columns to compare, and their values in each row. */
const cases = {
  moving: [
    payments.over(byCard, (row) => ({ n: count(), "1": previous(row.rowid) })),
    ["rowid", "n", "1"],
    "a 1 -, n1 1 -, n2 2 n1, - 2 a, tie 3 -, d 3 tie, late 4 d, e 2 late",
  ],
  running: [
    payments.over({}, (row) => ({ rowid: previous(row.rowid), n: count() })),
    ["rowid", "n"],
    "- 1, a 2, n1 3, n2 4, - 5, tie 6, d 7, late 8",
  ],
  gaps: [
    payments.over({ by: [odd, "wide"] }, (row) => ({ before: previous(row.rowid) })),
    ["before"],
    "-, -, n1, a, -, tie, -, late",
  ],
  own: [
    payments.over(byCard, (row) => ({ ids: joined(row.rowid) })),
    ["ids"],
    "a, n1, n1n2, a, atie, tied, tiedlate, latee",
  ],
  ints: [
    payments.over(byCard, (row) => ({ total: sum(row.cents) })),
    ["rowid", "total"],
    `a ${most}, n1 1, n2 2, tie ${most - 4}, d -2, late 2, e 7`,
    /The sum "total" is 9007199254740992/,
  ],
  // Once DuckDB has failed, a re-run sweeps all of these, as it does if they don't fit in memory.
  decimals: [
    payments.over(byCard, (row) => ({
      total: sum(row.wide),
      mean: avg(row.wide),
      kinds: countDistinct(row.rowid),
      median: quantile(row.cents, 0.5),
    })),
    ["rowid", "total"],
    `a ${wide(6)}, n1 0, n2 0, tie ${wide(6)}, d ${wide(-6)}, late ${wide(-6)}, e 0`,
    new RegExp(`The sum "total" is ${wide(12)}`),
  ],
  // A record whose argument can't be computed is in no frame.
  bad: [
    payments.over({ by: odd }, (row) => ({ n: count(), before: previous(row.cents.mul(2)) })),
    ["n", "before"],
    "1 -, 2 2, 1 -, 2 2, 3 -10, 4 4, 5 8",
    /can't be computed/,
  ],
  windows: [
    payments
      .window(tumbling("10ms"))
      .aggregate(() => ({ n: count() }))
      .over({ within: "20ms" }, (row) => ({ most: max(row.n), before: previous(row.n) })),
    ["n", "most", "before"],
    "5 5 -, 2 5 5, 1 2 2",
  ],
};

test("a frame has its key's rows that are less than `within` older, and one bad value costs one row", async () => {
  const project = await testProject({ jobs: Object.entries(cases).map(([name, [flow]]) => job(name, flow)) });
  await project.run();
  for (const batch of batches) {
    await project.app.append(payments, batch);
    expect(await runBy(project, "tick")).toEqual(["tick"]);
  }
  for (const [name, [, columns, expected, reason]] of Object.entries(cases)) {
    const { rows, rejects } = await expectRerunToAgree(project, name);
    const shown = rows.map((row) => columns.map((column) => row[column] ?? "-").join(" ")).join(", ");
    expect(shown, name).toBe(expected);
    expect(rejects, name).toMatchObject(
      reason ? [{ step: "step 1 (over)", reason: expect.stringMatching(reason) }] : [],
    );
  }
  const [row] = await project.app.query("moving");
  expect(Object.keys(columnsOnly(row))).toEqual(["1", odd, "rowid", "cents", "wide", "at", "n"]);
});

test("every running aggregate is exactly what it is in `aggregate`", () => {
  // Late records then meet rows that are kept, rows that have been dropped, and rows that a fill has summed up.
  setLimits({ runningRowsMin: 4, runningRowsMax: 30, runningLookBackMs: 200 });
  return expectEveryAggregateToAgree(Infinity, [
    [400, 0],
    [40, 0],
    [20, 50],
    [20, 1000],
  ]);
});

const expiring = stream("expiring", { columns: { at: t.timestamp() }, time: "at", archive: { keep: "1d" } });
const counted = () => ({ n: count() });

test.each([
  [() => payments.over({ by: "card" }, counted), 'step 1 (over): There is no column "card".'],
  [() => payments.over({ within: "0s" }, counted), "Make it longer than zero."],
  [() => payments.over({ within: "ever" }, counted), "which is not a duration"],
  [() => payments.over({ key: "cents" }, counted), "The options are: by, within."],
  [() => payments.over(counted), "The options are: by, within."],
  [() => payments.over({}, () => ({})), "There are no columns."],
  [() => payments.over({}, () => ({ CENTS: count() })), "have the same name"],
  [() => payments.over({}, (row) => ({ n: row.cents })), 'Column "n" is neither an aggregate nor previous.'],
  [() => payments.groupBy("cents").aggregate(counted).over({}, counted), "These rows cover all time"],
  [() => payments.groupBy().aggregate((row) => ({ n: previous(row.cents) })), 'Column "n" is not an aggregate.'],
  [() => expiring.over({}, counted), 'An "over" step looks back for ever, but stream "expiring" expires its history.'],
])("%s is refused", (build, message) => {
  expect(() => job("refused", build())).toThrow(message);
});
