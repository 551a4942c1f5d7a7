import { count, first, job, stream, sum, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import type { Column } from "../../../../core/base/schema/column.ts";
import { testProject } from "../../project.ts";

const times = ["0001-01-01T00:00:00.000Z", "1969-12-31T23:59:59.999Z", "9999-12-31T23:59:59.999Z"].map(
  (text) => new Date(text),
);
const inner = t.struct({ id: t.bigint(), at: t.timestamp().nullable(), tags: t.list(t.decimal(4, 2).nullable()) });

const samples: [string, Column, unknown[]][] = [
  ["string", t.string(), ["", "null", 'é😀\0\n"\\', "x".repeat(70_000)]],
  ["int", t.int(), [0, Number.MAX_SAFE_INTEGER, Number.MIN_SAFE_INTEGER]],
  ["bigint", t.bigint(), [0n, 2n ** 63n - 1n, 2n ** 63n - 2n, -(2n ** 63n)]],
  ["float", t.float(), [0.1, 0.1 + 0.2, 5e-324, Number.MAX_VALUE, -1e21, 3]],
  ["small decimal", t.decimal(4, 2), ["0.10", "-0.01", "99.99"]],
  [
    "wide decimal",
    t.decimal(38, 10),
    [`${"9".repeat(28)}.${"9".repeat(10)}`, `${"9".repeat(28)}.${"9".repeat(9)}8`, "-0.0000000001"],
  ],
  ["fraction", t.decimal(2, 2), ["0.50", "-0.05"]],
  ["boolean", t.boolean(), [true, false]],
  ["timestamp", t.timestamp(), times],
  ["json", t.json(), [{ a: [1, null, { b: "é" }] }, "text", "1", 1.5, false, [], {}]],
  ["list", t.list(t.string().nullable()), [[], [null], ["NULL"], ["a", "b"], ["a, b"]]],
  ["list of lists", t.list(t.list(t.int())), [[[]], [[1], [2, 3]]]],
  [
    "struct",
    inner,
    [
      { id: 2n ** 63n - 1n, at: times[1], tags: ["0.10", null] },
      { id: 0n, at: null, tags: [] },
    ],
  ],
  [
    "struct of nulls",
    t.struct({ a: t.int().nullable(), b: t.json().nullable() }),
    [
      { a: null, b: null },
      { a: 1, b: { c: "d" } },
    ],
  ],
  ["list of structs", t.list(inner.nullable()), [[null, { id: -1n, at: times[2], tags: [] }]]],
];

test.each(samples)(
  "a %s is the same from the log, the archive, a plain step, state and a group",
  async (_, type, given) => {
    const values = [...given, null];
    const columns = { value: type.nullable() };
    const source = stream("source", { columns: { at: t.timestamp(), ...columns }, time: "at" });
    const seen: unknown[] = [];
    const passed = source
      .map(columns, ({ value }) => ({ value: seen[seen.push(value) - 1] }))
      .mapBatches(columns, (batch) => batch)
      .process("keep", {
        columns,
        onEvent({ value }, state, emit) {
          state.set("value", value);
          emit({ value: state.get("value") });
        },
      });
    const grouped = source.groupBy("value").aggregate((row) => ({ same: first(row.value), n: count() }));
    const project = await testProject({ jobs: [job("passed", passed), job("grouped", grouped)] });
    const check = async (rounds: number): Promise<void> => {
      const expected = Array(rounds).fill(values).flat();
      expect((await project.app.rejects(source)).rejects).toEqual([]);
      expect((await project.app.rejects("passed")).rejects).toEqual([]);
      expect((await project.app.query(source)).map(({ value }) => value)).toEqual(expected);
      expect((await project.app.query("passed")).map(({ value }) => value)).toEqual(expected);
      const groups = await project.app.query("grouped");
      expect(groups).toEqual(
        expect.arrayContaining(values.map((value) => expect.objectContaining({ value, same: value, n: rounds }))),
      );
      expect(new Set(groups.map((row) => row._id)).size).toBe(values.length);
    };
    const append = (from: number) =>
      project.app.append(
        source,
        values.map((value, at) => ({ at: new Date(from + at), value })),
      );

    await append(0);
    await project.live(() =>
      expect.poll(() => project.app.query("grouped"), { timeout: 20_000 }).toHaveLength(values.length),
    );
    await project.run();
    await check(1);
    expect(seen).toEqual(expect.arrayContaining(values));
    await project.app.archive({ trim: true });
    await append(100);
    await project.run();
    await check(2);
    await project.reopen({ loseCache: true });
    for (const name of ["passed", "grouped"])
      expect(await project.app.rerun(name)).toMatchObject({ added: 0, changed: 0, removed: 0 });
    await check(2);
  },
);

test.each<[string, Column, string[]]>([
  ["int", t.int(), ["1.5", '"1.5"', "9007199254740992", "true", "[1]", "null"]],
  ["bigint", t.bigint(), ["9223372036854775808", "0.5", '"x"']],
  ["decimal", t.decimal(4, 2), ["100", "0.001", '"0.001"']],
  ["float", t.float(), ['"fast"', "{}"]],
  ["boolean", t.boolean(), ["2", '"maybe"']],
  ["timestamp", t.timestamp(), ['"2023-02-29T00:00:00Z"', '"infinity"', '"soon"']],
  ["list", t.list(t.int()), ["1", "[1.5]", "[null]"]],
  ["struct", t.struct({ a: t.int() }), ["{}", "[]", '{"a":0.5}']],
])("a value that a %s can't hold exactly is a reject that names its column", async (_, amount, values) => {
  const source = stream("source", { columns: { at: t.timestamp(), amount }, time: "at" });
  const project = await testProject({ streams: [source] });
  await project.log.append("source", [
    values.map((value) => ({ value: `{"at":"2024-01-01T00:00:00Z","amount":${value}}` })),
  ]);
  await project.run();
  expect(await project.app.query(source)).toEqual([]);
  expect((await project.app.rejects(source)).rejects).toMatchObject(
    values.map(() => ({ reason: expect.stringContaining("amount") })),
  );
});

test("an int result past 2^53 is a reject, and never a rounded number", async () => {
  const source = stream("source", { columns: { at: t.timestamp(), n: t.int() }, time: "at" });
  const project = await testProject({
    jobs: [
      job(
        "total",
        source.groupBy().aggregate((row) => ({ total: sum(row.n) })),
      ),
    ],
  });
  await project.app.append(
    source,
    [Number.MAX_SAFE_INTEGER, 2].map((n) => ({ at: new Date(0), n })),
  );
  await project.run();
  expect(await project.app.query("total")).toEqual([]);
  expect((await project.app.rejects("total")).rejects).toMatchObject([
    { reason: expect.stringMatching(/"total".*2\^53/) },
  ]);
});
