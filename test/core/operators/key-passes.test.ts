import { count, countDistinct, hopping, last, max, session } from "continuum-pipeline";
import { afterEach, expect, test, vi } from "vitest";
import { OutOfMemoryError } from "../../../core/sql/explain-error.ts";
import { Session } from "../../../core/sql/session.ts";
import { withLimits } from "../paths.ts";
import { outcomeOf, sale, sales } from "./bad-values/sales.ts";

afterEach(() => vi.restoreAllMocks());

const totals = (row) => ({ n: count(), note: last(row.note), most: max(row.note), notes: countDistinct(row.note) });
const flows = {
  "an aggregate over all time": sales.groupBy("shop", "qty").aggregate(totals),
  "overlapping windows": sales.window(hopping("2d", "1d")).groupBy("shop").aggregate(totals),
  sessions: sales.window(session("1h")).groupBy("shop").aggregate(totals),
  top: sales.groupBy("shop").top(2, { by: "cents" }),
};
const records = Array.from({ length: 120 }, (_, at) =>
  sale(`shop ${at % 23}`, { qty: at % 2, cents: at, note: `n${at}` }),
);

test.each(Object.entries(flows))(
  "groups that don't fit in memory together give the same rows in passes: %s",
  async (_, flow) => {
    const expected = await outcomeOf(flow, [records]);
    const { run } = Session.prototype;
    const passes = new Set();
    vi.spyOn(Session.prototype, "run").mockImplementation(function (sql) {
      const readsRecords = sql.includes("'sales#'");
      const [, pass] = /hash\("shop".*?\) % 4 = (\d)/.exec(sql) ?? [];
      if (pass) passes.add(pass);
      if (!readsRecords || pass) return run.call(this, sql);
      return Promise.reject(new OutOfMemoryError("unavailable", { problem: "Out of memory.", remedy: "None." }));
    });
    expect(await withLimits({ liveRows: -1 }, () => outcomeOf(flow, [records]))).toEqual(expected);
    expect([passes.size, expected.rows.length > 20]).toEqual([4, true]);
  },
);
