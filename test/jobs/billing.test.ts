import { join } from "node:path";
import { harness } from "continuum-pipeline/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import config, { charges, invoices, prices, usage } from "../../jobs/billing/continuum.config.ts";

const file = (name: string) => join(import.meta.dirname, "../../jobs/billing", name);

test("usage that comes after its month was sealed is on the next invoice, once", async () => {
  const sent: string[] = [];
  const log = vi.spyOn(console, "log").mockImplementation((line) => {
    const { month, invoice, cents } = JSON.parse(line);
    sent.push(`${month.slice(0, 7)} ${invoice} ${cents}`);
  });
  const books = await harness(config, { now: "2026-06-01" });
  onTestFinished(() => books.close().finally(() => log.mockRestore()));

  await books.ingest(prices, file("prices.csv"));
  await books.ingest(usage, file("january.csv"));
  await books.tick("1m");
  expect(sent.splice(0)).toEqual(["2026-01 acme 250", "2026-01 globex 80"]);
  const january = await books.query(charges, { to: "2026-02-01" });
  expect(january.map(({ _status }) => _status)).toEqual(["sealed", "sealed"]);

  await books.ingest(usage, file("february.csv"));
  await books.tick("1m");
  expect(sent.splice(0)).toEqual(["2026-02 acme 60", "2026-02 globex 20", "2026-02 initech 14"]);
  expect(await books.query(charges, { to: "2026-02-01" })).toEqual(january);
  expect(await books.adjustments(charges)).toMatchObject({ added: 1, changed: 1, byCause: { records: 2 } });

  await books.send(usage, [{ eventId: "e9", customer: "acme", meter: "storage", units: 1, at: "2026-01-31" }]);
  await books.settle("2026-04-10", [usage]);
  expect(sent).toEqual(["2026-03 acme 10", "2026-03 globex 3"]);
  expect(new Set((await books.rows(invoices)).map(({ _status }) => _status))).toEqual(new Set(["sealed"]));
  await expect(books.unseal(charges, { from: "2026-03-01" })).rejects.toThrow('Unseal "invoices" first.');
  expect((await books.verify()).faults).toEqual([]);
});
