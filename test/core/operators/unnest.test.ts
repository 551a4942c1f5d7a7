import { job, last, stream, sum, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { runBy } from "../paths.ts";
import { columnsOnly, testProject } from "../project.ts";
import { expectRerunToAgree } from "./live/batches.ts";

const line = t.struct({ sku: t.string(), price: t.decimal(9, 2), sizes: t.list(t.bigint()) });
const odd = 'a"b; --';
const orders = stream("orders", {
  columns: {
    id: t.string(),
    lines: t.list(line.nullable()).nullable(),
    [odd]: t.list(t.int()),
    extra: t.json().nullable(),
    at: t.timestamp(),
  },
  time: "at",
});
const [tea, jam] = [
  { sku: "tea", price: "2.50", sizes: [1n, 2n ** 60n] },
  { sku: "jam", price: "0.10", sizes: [] },
];
const twelve = Array.from({ length: 12 }, (_, at) => 12 - at);
const records = [
  { id: "full", lines: [tea, null, jam, tea], [odd]: twelve, extra: [{ a: [1.5] }, null, "x", 7], at: 1 },
  { id: "empty", lines: [], [odd]: [], extra: [], at: 2 },
  { id: "null", lines: null, [odd]: [], extra: null, at: 3 },
  { id: "object", lines: [], [odd]: [], extra: { a: [1] }, at: 4 },
];
const idsAnd = (list) => orders.select((order) => ({ id: order.id, [list]: order[list] }));
const rowsOf = (id, items) => items.map((item, place) => ({ id, item, place }));
const withoutItems = ["empty", "null", "object"].map((id) => ({ id, item: null, place: null }));
const placed = { as: "item", position: "place" };

const cases = {
  structs: [idsAnd("lines").unnest("lines", placed), rowsOf("full", [tea, null, jam, tea])],
  kept: [
    idsAnd("lines").unnest("lines", { ...placed, keepEmpty: true }),
    [...rowsOf("full", [tea, null, jam, tea]), ...withoutItems],
  ],
  json: [
    idsAnd("extra").unnest("extra", { ...placed, keepEmpty: true }),
    [...rowsOf("full", [{ a: [1.5] }, null, "x", 7]), ...withoutItems],
  ],
  nested: [
    orders
      .unnest("lines", { as: "line", position: "unread" })
      .select((row) => ({ sizes: row.line.sizes }))
      .unnest("sizes"),
    [...tea.sizes, ...tea.sizes].map((sizes) => ({ sizes })),
  ],
  ordered: [
    orders
      .unnest(odd, { position: "1" })
      .groupBy()
      .aggregate((row) => ({ last: last(row[odd]), places: sum(row["1"]) })),
    [{ last: 1, places: 66 }],
  ],
};

test.each(["bulk", "tick"] as const)("by %s, each item is a row, in its list's order", async (path) => {
  const project = await testProject({ jobs: Object.entries(cases).map(([name, [flow]]) => job(name, flow)) });
  await project.run();
  await project.app.append(orders, records);
  expect(await runBy(project, path)).toEqual([path]);
  for (const [name, [, expected]] of Object.entries(cases)) {
    // A re-run must give the same ids too.
    const { rows } =
      path === "tick" ? await expectRerunToAgree(project, name) : { rows: await project.app.query(name) };
    expect(rows.map(columnsOnly), name).toEqual(expected);
  }
});

test.each([
  [() => orders.unnest("id"), 'step 1 (unnest): Column "id" is string, which has no items.'],
  [() => orders.unnest("line"), 'There is no column "line".'],
  [() => orders.unnest("lines", { as: "ID" }), 'The columns "id" and "ID" have the same name.'],
  [() => orders.unnest("lines", { position: "lines" }), "have the same name"],
  [() => orders.unnest("lines", { as: "_item" }), 'A column can\'t be called "_item"'],
  [() => orders.unnest("lines", { index: "n" }), "The options are: as, position, keepEmpty."],
])("%s is refused", (build, message) => {
  expect(() => job("refused", build())).toThrow(message);
});
