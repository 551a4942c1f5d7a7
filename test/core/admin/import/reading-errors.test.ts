import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { withFileName } from "../../../../core/admin/import/reading-errors.ts";
import { explain } from "../../../../core/sql/explain-error.ts";
import { cleanCsv, project } from "./project.ts";

test("a file that is deleted before its turn is named, and nothing is ingested", async () => {
  const { continuum, write, rows } = await project();
  const [first, second] = [write("a.csv", cleanCsv), write("b.csv", `${cleanCsv}\n`)];
  const ingest = continuum.ingest("orders", [first, second], { onProgress: () => rmSync(second) });
  await expect(ingest).rejects.toThrow(/b\.csv couldn't be read.*Check that it is still there/);
  expect(await rows()).toEqual([]);
});

test.each(["Not implemented Error: odd type", "Invalid Input Error: odd type", "Conversion Error: odd type"])(
  "DuckDB's %j gets the file's name and a remedy for a file",
  async (message) => {
    await expect(withFileName("a.parquet", () => Promise.reject(explain(new Error(message))))).rejects.toMatchObject({
      kind: "invalid",
      problem: "a.parquet was refused. It can't be read: odd type.",
      remedy: expect.stringContaining("export the records again"),
    });
  },
);
