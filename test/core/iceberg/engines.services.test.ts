import { expect, test } from "vitest";
import { readWithPyiceberg } from "../../iceberg/readers.ts";
import { expectEngineToEqualQuery } from "./engines.ts";

test("pyiceberg reads what query gives, and opens only the files of the hour that it asks for", async () => {
  const { ofOneHour, ofAll } = await expectEngineToEqualQuery(readWithPyiceberg);
  expect(ofOneHour.plannedFiles).toBe(1);
  expect(ofAll.plannedFiles).toBeGreaterThan(1);
}, 300_000);
