import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { protobuf, stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { testProject } from "../../project.ts";
import { frame, protobufRegistry } from "./protobuf-frames.ts";
import { events, send } from "./reading.ts";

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

test("a Protobuf reject is retried once its schema is there, and an erased value stays out", async () => {
  const { url, paths } = await protobufRegistry();
  const project = await testProject({
    streams: [events({ orderId: t.bigint() }, { format: protobuf({ registry: { url } }) })],
  });
  const ids = async () => (await project.app.query("events")).map(({ orderId }) => orderId).sort();
  const byGuid = [...paths].filter(([path]) => path.startsWith("/schemas/guids/"));
  for (const [path] of byGuid) paths.delete(path);
  await send(project, [frame("unknownStatus"), frame("refundInHeader")]);
  await project.run();
  expect(await ids()).toEqual([7n]);
  for (const [path, schema] of byGuid) paths.set(path, schema);
  expect(await project.app.retryRejects("events")).toEqual({ accepted: 1, rejected: 0 });
  expect(await ids()).toEqual([7n, 8n]);

  await project.app.erase("events", { where: { orderId: 8n }, yes: true });
  await send(project, [frame("refundInHeader")]);
  await project.run();
  await project.live(async () => {
    await send(project, [frame("refundInHeader"), frame("empty")]);
    await expect.poll(ids, { timeout: 60_000 }).toEqual([0n, 7n]);
  });
});
