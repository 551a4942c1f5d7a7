import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { sinkContract } from "../../../connectors/sink-contract.ts";
import { jsonFileSink } from "./json-file-sink.ts";

sinkContract(async () => {
  const folder = await mkdtemp(join(tmpdir(), "continuum-"));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  const file = join(folder, "rows.json");
  return {
    sink: () => jsonFileSink(file),
    rows: async () => JSON.parse(await readFile(file, "utf8")).rows,
    destroy: () => rm(file),
  };
});

test("the manual shows the sink that is tested here", async () => {
  const read = (path: string) => readFile(new URL(path, import.meta.url), "utf8");
  expect(await read("../../../../docs/state-and-sinks.md")).toContain(await read("json-file-sink.ts"));
});
