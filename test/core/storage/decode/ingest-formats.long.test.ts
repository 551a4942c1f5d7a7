import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { protobuf, stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { testProject } from "../../project.ts";
import { protobufRegistry } from "./protobuf-frames.ts";

test("a file with a reject is kept from a shared log, and goes to the archive with no registry", async () => {
  const { url, state } = await protobufRegistry();
  const columns = {
    sensor: t.string(),
    level: t.int(),
    via: t.string().fromHeader("via"),
    at: t.timestamp().fromTimestamp(),
  };
  const readings = stream("readings", { format: protobuf({ registry: { url } }), columns, time: "at" });
  const project = await testProject({ streams: [readings], faults: { log: () => ({ isPrivate: false }) } });
  const file = join(project.root, "readings.csv");
  writeFileSync(file, "sensor,level,via,at\na,3,web,2026-01-01\nb,many,web,2026-01-01");
  await expect(project.app.ingest(readings, [file])).rejects.toThrow(/3 can't be written.*"level"/);
  expect(await project.log.describe("readings")).toBeUndefined();

  state.down = true;
  expect(await project.app.ingest(readings, [file], { archive: true })).toMatchObject({ accepted: 1, rejected: 1 });
  expect(await project.app.retryRejects(readings)).toEqual({ accepted: 0, rejected: 1 });
  expect(await project.app.query(readings)).toMatchObject([{ sensor: "a", level: 3, via: "web" }]);
});
