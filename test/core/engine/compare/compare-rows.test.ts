import { join } from "node:path";
import { stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { describeComparison } from "../../../../app/cli/wording/comparison.ts";
import type { Schema } from "../../../../core/base/schema/data-type.ts";
import { compareRows } from "../../../../core/engine/compare/compare-rows.ts";
import { differsExactly, type Sides } from "../../../../core/engine/compare/pair-rows.ts";
import type { RowChange } from "../../../../core/engine/compare/reports.ts";
import { parquet } from "../../../../core/sql/text.ts";
import { testProject } from "../../project.ts";

const columns: Schema = { shop: { kind: "string", nullable: true }, n: { kind: "int", nullable: true } };
const side = (values: string): Sides["before"] => ({
  columns,
  rows: `(SELECT shop, n::BIGINT AS n, epoch_us(t::TIMESTAMP) AS _time FROM (VALUES ${values}) v(shop, n, t))`,
});
const sides: Sides = {
  before: side("('b', 1, '2026-03-02'), (NULL, 2, '2026-03-01 23:30'), ('c', NULL, '2026-03-01'), ('d', 4, NULL)"),
  after: side(
    "('b', NULL, '2026-03-02'), (NULL, 3, '2026-03-01 23:30'), ('c', NULL, '2026-03-01'), ('a', 5, '2026-03-01')",
  ),
  key: ["shop"],
  differs: differsExactly(["n"]),
  label: { name: "size", sql: "CASE WHEN _after.n > 2 THEN 'large' ELSE 'small' END" },
};
type Sized = RowChange & { readonly size: string };

test("differences are counted in full, listed in time order up to a limit, and can all be read", async () => {
  const project = await testProject({ streams: [stream("unused", { columns: { at: t.timestamp() }, time: "at" })] });
  await project.internals.task("comparing", undefined, async ({ sql }) => {
    const { comparison, byLabel } = await compareRows<Sized>(sql, sides, {});
    expect(byLabel).toEqual({ large: 2, small: 2 });
    expect(comparison).toEqual({
      added: 1,
      changed: 2,
      removed: 1,
      byColumn: [{ column: "n", changed: 2 }],
      byDay: [
        { day: "2026-03-01", added: 1, changed: 1, removed: 0 },
        { day: "2026-03-02", added: 0, changed: 1, removed: 0 },
        { day: null, added: 0, changed: 0, removed: 1 },
      ],
      rows: [
        { change: "added", before: null, after: { shop: "a", n: 5 }, columns: [], size: "large" },
        { change: "changed", before: { shop: null, n: 2 }, after: { shop: null, n: 3 }, columns: ["n"], size: "large" },
        {
          change: "changed",
          before: { shop: "b", n: 1 },
          after: { shop: "b", n: null },
          columns: ["n"],
          size: "small",
        },
        { change: "removed", before: { shop: "d", n: 4 }, after: null, columns: [], size: "small" },
      ],
      truncated: false,
    });
    expect(describeComparison(comparison, "size").join("\n")).toMatch(/changed +small +b +1 → null/);

    const all: Sized[] = [];
    const file = join(project.root, "all.parquet");
    const { comparison: cut } = await compareRows<Sized>(
      sql,
      { ...sides, zone: "Europe/Berlin" },
      {
        limit: 1,
        async onChanges(changes) {
          for await (const batch of changes.batches()) all.push(...batch);
          await changes.toParquet(file);
        },
      },
    );
    expect(cut).toMatchObject({ changed: 2, rows: comparison.rows.slice(0, 1), truncated: true });
    expect(cut.byDay.map(({ changed }) => changed)).toEqual([0, 2, 0]);
    expect(describeComparison(cut).at(-1)).toContain("1 of 4 differences listed.");
    expect(all).toEqual(comparison.rows);
    expect((await (await sql.run(`FROM ${parquet([file])}`)).getRowObjectsJson())[2]).toEqual({
      change: "changed",
      size: "small",
      columns: ["n"],
      "before.shop": "b",
      "after.shop": "b",
      "before.n": "1",
      "after.n": null,
    });
  });
});
