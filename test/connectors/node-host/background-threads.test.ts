import { once } from "node:events";
import { expect, test } from "vitest";
import { childScript } from "../child-script.ts";

test.runIf(process.platform === "linux")("only DuckDB's threads and the pool's give way, and only once", async () => {
  const { child } = childScript(new URL("lowered-threads.ts", import.meta.url));
  const [{ before, ...priorities }] = await once(child, "message");
  const lower = Math.min(before + 10, 19);
  expect(priorities).toEqual({ main: before, ofWorker: before, pool: lower, duckDb: [lower] });
});
