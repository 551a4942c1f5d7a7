import { test } from "vitest";
import { readWithDuckdb, readWithSpark } from "../../iceberg/readers.ts";
import { expectEngineToEqualQuery } from "./engines.ts";

test("DuckDB reads what query gives", async () => {
  await expectEngineToEqualQuery(readWithDuckdb);
});

test("Spark reads what query gives", async () => {
  await expectEngineToEqualQuery(readWithSpark);
});
