import { job, stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { describeType } from "../../../core/base/schema/data-type.ts";
import { runBy } from "../paths.ts";
import { testProject } from "../project.ts";

const streamOf = (name: string, v) => stream(name, { columns: { at: t.timestamp(), v }, time: "at" });
const planOf = (a, b) => job("both", streamOf("a", a).union(streamOf("b", b))).spec.declared;

test.each([
  [t.decimal(12, 2), t.decimal(38, 2), "decimal(38, 2)"],
  [t.decimal(12, 2), t.decimal(6, 5), "decimal(15, 5)"],
  [t.decimal(38, 2), t.decimal(6, 5), "decimal(38, 5)"],
  [t.int(), t.bigint(), "bigint"],
  [t.int(), t.float(), "float"],
  [t.int(), t.decimal(4, 2), "decimal(18, 2)"],
  [t.bigint(), t.decimal(4, 2), "decimal(21, 2)"],
  [t.list(t.struct({ n: t.int() })), t.list(t.struct({ n: t.bigint() })), "list(struct(n: bigint))"],
])("a union widens, in either order: case %#", (a, b, expected) => {
  for (const plan of [planOf(a, b.nullable()), planOf(b.nullable(), a)]) {
    expect(describeType(plan.columns.v)).toBe(expected);
    expect(plan.columns.v.nullable).toBe(true);
  }
});

test.each([
  [t.decimal(12, 2), t.float(), /decimal\(12, 2\) and float.*would round/s],
  [t.float(), t.bigint(), /would round/],
  [t.string(), t.int(), /Column "v" differs among the flows: string and int/],
  [t.struct({ a: t.int() }), t.struct({ b: t.int() }), /differs/],
  [t.struct({ a: t.int() }), t.struct({ a: t.int(), b: t.int() }), /differs/],
  [t.list(t.int()), t.int(), /differs/],
])("a union that has no exact type is refused: case %#", (a, b, problem) => {
  expect(() => planOf(a, b)).toThrow(problem);
});

test("a union of equal types gains no step and keeps its first input's fields, so its version stays", () => {
  const plan = planOf(t.struct({ n: t.int() }), t.struct({ n: t.int().nullable() }));
  expect(plan.inputs.map(({ kind }) => kind)).toEqual(["scan", "scan"]);
  expect(plan.columns.v.fields.n.nullable).toBe(false);
});

test("widening keeps every digit in a tick and in bulk, and a value that can't fit is the union's reject", async () => {
  const at = "2026-05-01T00:00:00Z";
  const sales = streamOf("sales", t.decimal(38, 2));
  const fees = streamOf("fees", t.decimal(6, 5));
  const carts = streamOf("carts", t.list(t.struct({ n: t.int(), price: t.decimal(4, 2) }).nullable()));
  const bulk = streamOf("bulk", t.list(t.struct({ price: t.decimal(3, 3), n: t.bigint().nullable() })));
  const refunds = fees.extend((fee) => ({ v: fee.v.mul(-1) }));
  const ledger = job(
    "ledger",
    sales.union(fees, refunds).select((row) => ({ v: row.v, whole: row.v.toDecimal(1, 0) })),
  );
  const lines = job(
    "lines",
    carts.union(
      bulk,
      bulk.extend(() => ({ v: null })),
    ),
  );
  const project = await testProject({ jobs: [ledger, lines] });
  for (const path of ["bulk", "tick"] as const) {
    await project.app.append(
      sales,
      ["1.25", "9".repeat(34), "77"].map((v) => ({ at, v })),
    );
    await project.app.append(fees, [{ at, v: "0.00001" }]);
    await project.app.append(carts, [{ at, v: [{ n: 1, price: "10.25" }, null] }]);
    await project.app.append(bulk, [{ at, v: [{ n: 2n ** 62n, price: "0.125" }] }]);
    expect(await runBy(project, path)).toContain(path);
  }
  const valuesOf = async (source) => (await project.app.query(source)).map(({ v }) => v);
  const twice = (...values) => [...values, ...values];
  expect((await valuesOf(ledger)).sort()).toEqual(twice("1.25000", "0.00001", "-0.00001").sort());
  expect(await valuesOf(lines)).toEqual([
    ...twice([{ n: 2n ** 62n, price: "0.125" }], null),
    ...twice([{ n: 1n, price: "10.250" }, null]),
  ]);
  const { rejects } = await project.app.rejects(ledger);
  expect(rejects.map(({ step, reason }) => `${step}: ${/doesn't fit .*?\)/.exec(reason)}`).sort()).toEqual(
    twice("step 1 (union): doesn't fit decimal(38, 5)", "step 3 (select): doesn't fit decimal(1, 0)").sort(),
  );
});
