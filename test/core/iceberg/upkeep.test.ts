import { cpSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { stream, t } from "continuum-pipeline";
import { VirtualClock } from "continuum-pipeline/testing";
import { expect, test } from "vitest";
import { ContinuumError } from "../../../core/base/errors.ts";
import { config as firstRelease } from "../../fixtures/format-1/project.ts";
import { Deployment } from "../deployment.ts";
import { during } from "../readings.ts";
import { setLimits } from "../set-limits.ts";
import { readPlainly } from "./plain-reader.ts";
import { afterThreeHours, expectToEqualQuery, late, minuteMs, objectsIn, published } from "./published.ts";

test("a replaced segment stays for as long as a snapshot has it, and then all that no snapshot needs is swept", async () => {
  setLimits({ compactionFanIn: 2 });
  const project = await afterThreeHours({ iceberg: { keep: "30m" } });
  const { app, clock } = project;
  const first = await published(app, "readings");
  await app.append("readings", during(3, 6));
  await project.run();
  const second = await published(app, "readings");
  expect(second.dataFiles).not.toContain(first.dataFiles[0]);
  expect(second.summary).toMatchObject({ "added-records": "24", "deleted-records": "12", "total-records": "24" });

  clock.skip(20 * minuteMs);
  await project.run();
  expect((await published(app, "readings", first.metadata["current-snapshot-id"])).rows).toEqual(first.rows);

  for (const minutes of [20, 11]) {
    clock.skip(minutes * minuteMs);
    await project.run();
  }
  expect(existsSync(first.dataFiles[0])).toBe(false);
  await expectToEqualQuery(app, "readings", "hourly");
  const { metadata, paths } = await published(app, "hourly");
  expect(metadata.snapshots).toHaveLength(1);
  const stored = objectsIn(project, "iceberg/jobs");
  expect(stored.filter((path) => !path.endsWith(".json"))).toEqual(paths.toSorted());
  // The metadata file that the current snapshot was published in stays beside the one that expired the others.
  expect(stored.filter((path) => path.endsWith(".metadata.json"))).toHaveLength(2);
});

test("the current snapshot stays readable however long nothing publishes another", async () => {
  setLimits({ compactionFanIn: 2 });
  const project = await afterThreeHours();
  const first = await published(project.app, "readings");
  const noIceberg = (real) => ({
    put: (key, file) => (key.startsWith("iceberg/") ? Promise.reject(new Error("It is full.")) : real.put(key, file)),
  });
  const failing = await project.another({ faults: { store: noIceberg } });
  await failing.append("readings", during(3, 6));
  await expect(failing.run({ once: true })).rejects.toThrow("It is full.");
  project.clock.skip(24 * 60 * minuteMs);
  const other = await project.another({
    jobs: [],
    streams: [stream("other", { columns: { at: t.timestamp() }, time: "at" })],
  });
  await other.run({ once: true });
  expect((await published(project.app, "readings")).rows).toEqual(first.rows);
  await project.run();
  await expectToEqualQuery(project.app, "readings", "hourly");
});

test("a commit that lands and reports failure loses none of the table's files", async () => {
  let faults = 0;
  const catalog = (real) => ({
    async commit(since, decide, above) {
      let isPublication = false;
      const watched = (changes, stamp) => {
        const entries = decide(changes, stamp);
        isPublication = entries.some(({ collection }) => collection === "icebergTable");
        return entries;
      };
      await real.commit(since, watched, above);
      if (isPublication && ++faults <= 2) throw new ContinuumError("unavailable", { problem: "Cut off.", remedy: "" });
    },
  });
  const project = await afterThreeHours({ faults: { catalog } });
  expect(faults).toBe(2);
  await project.app.append("readings", during(3, 4));
  for (let turn = 0; turn < 3; turn++) {
    await project.run();
    project.clock.skip(70 * minuteMs);
  }
  await expectToEqualQuery(project.app, "readings", "hourly");
});

test("turning iceberg off drops the tables, and their files go with the other garbage", async () => {
  const project = await afterThreeHours();
  const app = await project.another({ iceberg: false });
  await app.run({ once: true });
  expect(project.warnings.join()).toContain(
    'Dropped the Iceberg table jobs.hourly, since the config no longer has "iceberg"',
  );
  expect((await app.catalog("readings")).iceberg).toBeUndefined();
  project.clock.skip(11 * minuteMs);
  await app.run({ once: true });
  expect(objectsIn(project, "iceberg")).toEqual([]);
  expect(await app.verify()).toMatchObject({ ok: true });
});

test.each([".state.json", ".files.json", ".parquet"])(
  "a table whose %s is damaged is published anew",
  async (ending) => {
    const project = await afterThreeHours();
    for (const path of objectsIn(project, "iceberg")) if (path.endsWith(ending)) writeFileSync(path, "damaged");
    await project.reopen({ loseCache: true });
    await project.app.append("readings", [late]);
    await project.run();
    await expectToEqualQuery(project.app, "readings", "hourly");
    expect(project.warnings.join()).toContain('Publishing the Iceberg table of "hourly" anew');
  },
);

test("verify finds a lost manifest, and after its repair the next run publishes the table anew", async () => {
  const project = await afterThreeHours();
  const [manifest] = (await published(project.app, "hourly")).manifests;
  rmSync(manifest);
  expect((await project.app.verify()).faults).toMatchObject([
    { source: "hourly", problem: expect.stringContaining(basename(manifest)) },
  ]);
  expect(await project.app.verify({ repair: true })).toMatchObject({ ok: true });
  await project.run();
  await expectToEqualQuery(project.app, "hourly");
});

test("a restored catalog publishes anew, and leaves nothing of the old tables", async () => {
  const project = await afterThreeHours();
  const backup = join(project.root, "backup");
  await project.app.backup(backup);
  const old = objectsIn(project, "iceberg");
  await project.closeAll();
  for (const ending of ["", "-wal", "-shm"])
    rmSync(join(project.directory, `catalog.sqlite${ending}`), { force: true });
  const app = await project.another();
  await app.restore(backup);
  await app.run({ once: true });
  project.clock.skip(11 * minuteMs);
  await app.run({ once: true });
  await expectToEqualQuery(app, "readings", "hourly");
  expect(old.filter(existsSync)).toEqual([]);
});

test("the first release's segments are published as they are, and a project that has been copied names its own files", async () => {
  const open = async (from: string) => {
    const deployment = new Deployment(new VirtualClock("2024-03-01T04:01:00Z"));
    cpSync(from, deployment.directory, { recursive: true });
    const app = await deployment.open({ ...firstRelease, directory: ".continuum", iceberg: true });
    return { deployment, app };
  };
  const { deployment, app } = await open(join(import.meta.dirname, "../../fixtures/format-1/data"));
  const { files } = await app.catalog("payments", { files: true });
  await app.run({ once: true });
  await expectToEqualQuery(app, "payments", "hourly", "balances");
  expect((await published(app, "payments")).dataFiles).toEqual(expect.arrayContaining(files.map(({ path }) => path)));

  await app.close();
  const copy = await open(deployment.directory);
  expect((await copy.app.catalog("payments")).iceberg).toBeUndefined();
  await copy.app.run({ once: true });
  const { paths } = await readPlainly((await copy.app.catalog("hourly")).iceberg.metadataLocation);
  expect(paths.filter((path) => !path.startsWith(copy.deployment.directory))).toEqual([]);
});
