import { expect, test } from "vitest";
import { hour, servedShop } from "./shop.ts";

test("a read token can ask in SQL, and is told what is cut short, not complete or wrong", async () => {
  const token = "read-token-for-tests";
  const { ask } = await servedShop({ http: { tokens: { read: [token] } } });
  const sql = async (body) => {
    const reply = await ask("/v1/sql", body, { authorization: `Bearer ${token}` });
    return { status: reply.status, ...(await reply.json()) };
  };
  const query =
    "select id, at, s.cents from orders join sales s on at = windowStart where at >= '2026-05-01 07:00' order by at";

  expect((await ask("/v1/sql", { query })).status).toBe(401);
  expect(await sql({ query, limit: 1 })).toEqual({
    status: 200,
    columns: { id: "string", at: "timestamp", cents: "int" },
    rows: [{ id: "o7", at: hour(7).toISOString(), cents: 700 }],
    truncated: true,
    incomplete: ["orders", "sales"].map((source) =>
      expect.objectContaining({ source, status: "provisional", from: hour(9).toISOString() }),
    ),
  });
  expect(await sql({ query, require: "complete" })).toMatchObject({ status: 409, error: { ranges: { length: 1 } } });
  expect(await sql({ query: "from read_text('x')" })).toMatchObject({
    status: 400,
    error: { remedy: expect.stringContaining("orders, payments, sales, paid"), place: { line: 1, column: 6 } },
  });
});

test.each([
  // DuckDB can't be interrupted inside one call, and doesn't count the memory of these values.
  ["time", { time: "300ms" }, "select levenshtein(repeat('a', 1000000), repeat('b', 1000000))", "http.budget.time"],
  [
    "memory",
    { memory: "64MiB" },
    "select max(repeat(range::text, 100000)) from range(1000, 3000)",
    "http.budget.memory",
  ],
  ["size", {}, "select repeat('x', 1000) from range(9000)", "The reply would be over 8 MiB"],
])("a query past the limit on %s is ended, and the server goes on", async (_, budget, query, message) => {
  const { ask, app } = await servedShop({ http: { budget } });
  const reply = await ask("/v1/sql", { query });
  expect([reply.status, await reply.text()]).toEqual([422, expect.stringContaining(message)]);
  expect((await ask("/healthz")).status).toBe(200);
  expect((await app.sql("select count(*) as n from orders")).rows).toEqual([{ n: 10 }]);
});
