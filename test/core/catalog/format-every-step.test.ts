import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { VirtualClock } from "continuum-pipeline/testing";
import { expect, test } from "vitest";
import { config } from "../../fixtures/format-1/every-step/project.ts";
import { type Report, reopenedAt, report } from "../../fixtures/format-1/every-step/report.ts";
import { readJournal } from "../../fixtures/format-1/every-step/sinks.ts";
import { Deployment } from "../deployment.ts";

const fixture = join(import.meta.dirname, "../../fixtures/format-1/every-step");
const released = (file: string): Report => JSON.parse(readFileSync(join(fixture, file), "utf8"));

async function openCopy() {
  const deployment = new Deployment(new VirtualClock(reopenedAt));
  cpSync(join(fixture, "data"), deployment.directory, { recursive: true });
  return { deployment, app: await deployment.open(config) };
}

/** One comparison for each job and sink, so that a failure names all that differ. */
function expectSameReport(actual: Report, expected: Report): void {
  for (const part of ["versions", "rows", "rejects"] as const) {
    expect(Object.keys(actual[part])).toEqual(Object.keys(expected[part]));
    for (const name of Object.keys(expected[part])) {
      expect.soft(actual[part][name], `the ${part} of "${name}"`).toEqual(expected[part][name]);
    }
  }
  // A new cursor is opaque, and may differ from the one that the release would have written.
  for (const [name, { pending, given }] of Object.entries(expected.sinks)) {
    expect.soft(actual.sinks[name]?.pending, `changes that wait for "${name}"`).toBe(pending);
    expect.soft(actual.sinks[name]?.given, `changes given to "${name}"`).toEqual(given);
  }
}

test("a released project with every step keeps its versions, rows and ids, and no job is outdated", async () => {
  const { deployment, app } = await openCopy();
  expectSameReport(await report(app, deployment.directory), released("as-stored.json"));
  for (const { name, version, currentVersion, ranges } of (await app.status()).jobs) {
    expect(version, name).toBe(currentVersion);
    expect(ranges, name).not.toContainEqual(expect.objectContaining({ status: "outdated" }));
  }
});

test("it reads its unread records as the release did, and each sink goes on from its place", async () => {
  const { deployment, app } = await openCopy();
  const places = Object.entries(released("as-stored.json").sinks).map(([name, sink]) => {
    expect(sink.pending, `changes that wait for "${name}"`).toBeGreaterThan(0);
    return { name, cursor: sink.cursor, deliveries: readJournal(deployment.directory, name).length };
  });

  await app.run({ once: true });

  // The report has every change that each sink was ever given, so a repeat or a loss shows here.
  expectSameReport(await report(app, deployment.directory), released("after-run.json"));
  for (const { name, cursor, deliveries } of places) {
    const since = readJournal(deployment.directory, name).slice(deliveries);
    expect(since[0]?.previous, name).toBe(cursor);
    expect(since, name).not.toContainEqual(expect.objectContaining({ reset: true }));
  }
  const verified = await app.verify();
  expect(verified).toMatchObject({ ok: true, faults: [] });
  expect(verified.jobs.filter((job) => job.slicesNotChecked > 0)).toEqual([]);
  expect(deployment.complaints).toEqual([]);
});
