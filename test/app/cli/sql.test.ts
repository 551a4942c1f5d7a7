import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Folder } from "./command.ts";
import { at, jsonLines, shopConfig } from "./shop.ts";

const project = new Folder({
  "continuum.config.ts": shopConfig,
  "orders.jsonl": jsonLines(
    ["09:00", "09:30", "10:00"].map((clock, id) => ({ id, shop: "a", amount: "1.50", at: at(clock) })),
  ),
});
afterAll(() => project.remove());
beforeAll(async () => {
  await project.text("ingest orders orders.jsonl");
  await project.text("run --once");
});

/** Commands are split at spaces, and SQL takes a tab for one. */
const sql = (query: string, flags = "") => project.run(`sql ${query.replaceAll(" ", "\t")} ${flags}`);

test("rows go to the output, and what is not complete to standard error", async () => {
  const query = "select shop, sum(amount) as total from orders where at < now() - interval '1 hour' group by all";
  const { status, stderr } = await sql(query, "--output totals.csv");
  expect(status).toBe(0);
  expect(readFileSync(join(project.path, "totals.csv"), "utf8")).toBe("shop,total\na,4.50\n");
  expect(stderr).toContain(`Wrote 1 row to totals.csv.\nNot complete: "orders" is provisional from ${at("10:00")} on.`);
});

test("--require complete exits with 3 unless the times that the query reads are", async () => {
  const counted = (where: string) =>
    sql(`select count(*) as n from orders where ${where}`, "--require complete --json");
  const { stdout, ...rest } = await counted(`at < '${at("10:00")}'`);
  expect([JSON.parse(stdout), rest]).toMatchObject([{ rows: [{ n: 2 }] }, { status: 0, stderr: "" }]);
  expect(await counted(`at <= '${at("10:00")}'`)).toMatchObject({ status: 3, stdout: "" });
});

test("a query may begin with a comment, as one from a file does", async () => {
  expect(await sql("-- Daily report\nselect 1 as a", "--format csv")).toMatchObject({ status: 0, stdout: "a\n1\n" });
});

test("an error shows its place", async () => {
  expect(await sql("select at from ordres")).toMatchObject({
    status: 2,
    stderr: `error: Line 1, column 16: There is no stream, table or job called "ordres". The project has: orders, payments, hourly, paid, seen.
  select at from ordres
                 ^
`,
  });
});
