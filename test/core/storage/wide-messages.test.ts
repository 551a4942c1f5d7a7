import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { embeddedLog, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { Deployment, eventually, live, streamStatus } from "../deployment.ts";
import { appendWide, totalsOfWide, wideMessage } from "./wide-messages.ts";

const tight = { memory: "64MiB", jobs: [totalsOfWide()] };

async function deploymentWith(messages: number, bytes: number, isValid = true): Promise<Deployment> {
  const deployment = new Deployment();
  await appendWide(await deployment.connect(embeddedLog()), messages, bytes, isValid);
  return deployment;
}

test("wide messages are read live in little memory, and wrong ones become rejects", async () => {
  const deployment = await deploymentWith(60, 90_000, false);
  await appendWide(await deployment.connect(embeddedLog()), 200, 50_000);
  const app = await deployment.open(tight);
  await live(app, () => eventually(() => app.query("totals")).toMatchObject([{ rows: 200 }]));
  expect(await streamStatus(app)).toMatchObject({ accepted: 200, rejected: 60 });
  expect(deployment.complaints).toEqual([]);
});

test("a read that runs out of memory is tried again only with fewer messages", async () => {
  const deployment = await deploymentWith(1300, 3000, false);
  const app = await deployment.open(tight);
  await app.run({ once: true });
  expect(await streamStatus(app)).toMatchObject({ rejected: 1300, unread: 0 });
  const failed = deployment.logged.flatMap((line) => /(\d+) messages .* don't fit/.exec(line)?.[1] ?? []).map(Number);
  expect(failed.length).toBeGreaterThan(0);
  expect(failed).toEqual([...new Set(failed)].sort((a, b) => b - a));
  expect(deployment.complaints).toEqual([]);
});

test("what a process with more memory read is loaded, archived and decoded again by one with less", async () => {
  const deployment = await deploymentWith(150, 50_000);
  // With this much memory, they are too few to go straight to the archive.
  await (await deployment.open({ jobs: [totalsOfWide()], memory: "2GiB" })).run({ once: true });
  const app = await deployment.open(tight);
  expect(await app.archive({ trim: true })).toMatchObject({ streams: [{ archived: 150 }] });
  await appendWide(await deployment.connect(embeddedLog()), 200, 50_000);
  await (await deployment.open({ jobs: [totalsOfWide()] })).run({ once: true });

  const changed = await deployment.open({ ...tight, jobs: [totalsOfWide({ note: t.string().nullable() })] });
  await changed.run({ once: true });
  expect(await changed.query("totals")).toMatchObject([{ rows: 350, total: 350 }]);
  expect((await changed.verify()).faults).toEqual([]);
});

test("a file of wide messages goes into the archive in segments that a small process can hold", async () => {
  const deployment = new Deployment();
  const file = join(deployment.root, "wide.jsonl");
  writeFileSync(file, Array.from({ length: 200 }, (_, at) => wideMessage(at, 50_000, at !== 150)).join("\n"));
  const app = await deployment.open({ ...tight, memory: "128MiB" });
  const report = await app.ingest("wide", [file], { archive: true });
  expect(report).toMatchObject({ accepted: 199, rejected: 1, files: [{ rejects: [{ at: 151 }] }] });
  expect((await app.catalog("wide", { files: true })).files?.length).toBeGreaterThan(3);
});

test("one message that can't fit is named at once, and more memory reads it", async () => {
  const deployment = await deploymentWith(3, 100);
  await appendWide(await deployment.connect(embeddedLog()), 1, 12_000_000);
  // With a list among the columns, the segment is written by DuckDB, whose memory is bounded.
  const jobs = [totalsOfWide({ tags: t.list(t.int()).nullable() })];
  const app = await deployment.open({ ...tight, jobs });
  await expect(app.run({ once: true })).rejects.toThrow(/one message of "wide", at offset 3 of partition 0.*"memory"/);
  expect(deployment.complaints).toEqual([]);
  const larger = await deployment.open({ jobs });
  await larger.run({ once: true });
  expect(await larger.query("totals")).toMatchObject([{ rows: 4 }]);
});
