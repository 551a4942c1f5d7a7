import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { expect, onTestFinished, test } from "vitest";
import { findValue } from "./find-value.ts";

test("the search for a value sees through compression and base64, and finds nothing else", async () => {
  const folder = mkdtempSync(join(tmpdir(), "continuum-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const value = "zoë.quist@example.com";
  mkdirSync(join(folder, "deep"));
  writeFileSync(join(folder, "deep", "plain"), `to ${value}.`);
  writeFileSync(join(folder, "other"), "zoe.quist@example.com");
  for (const before of ["", "a", "ab"])
    writeFileSync(join(folder, `base64-${before}`), Buffer.from(`${before}${value}!`).toString("base64"));
  const instance = await DuckDBInstance.create();
  const sql = await instance.connect();
  const columns = { blob: "encode(text)", nested: "[{ a: text }]", without: "n" };
  for (const [name, column] of Object.entries(columns))
    await sql.run(`COPY (SELECT NULL::INT AS empty, ${column} AS x
      FROM (SELECT n, 'zoë.quis' || chr((110 + n)::INT) || '@example.com' AS text FROM range(10) t(n)))
      TO '${join(folder, name)}' (FORMAT parquet, COMPRESSION zstd)`);
  sql.closeSync();
  instance.closeSync();

  expect(await findValue(value, folder)).toEqual(["base64-", "base64-a", "base64-ab", "blob", "deep/plain", "nested"]);
});
