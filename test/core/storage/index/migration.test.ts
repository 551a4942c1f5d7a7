import { cpSync } from "node:fs";
import { join } from "node:path";
import { type Continuum, folder, sqlite } from "continuum-pipeline";
import { VirtualClock } from "continuum-pipeline/testing";
import { expect, test } from "vitest";
import { config } from "../../../fixtures/format-1/project.ts";
import { entriesOf } from "../../catalog-rows.ts";
import { Deployment } from "../../deployment.ts";
import { withFaults } from "../../project.ts";
import { setLimits } from "../../set-limits.ts";

const fixture = join(import.meta.dirname, "../../../fixtures/format-1/many-files/data");
const stored = { ...config, jobs: config.jobs.slice(0, 1), directory: ".continuum" };
const cents = [1, 2, 3, 4, 5, 6, 7];

/** A config whose process dies at its nth write to the store or the catalog: that and all later ones never happen. */
function dyingAt(nth: number) {
  const life = { writes: 0, isDead: false };
  const write = (): void => {
    life.isDead ||= ++life.writes === nth;
    if (life.isDead) throw new Error("The process was killed.");
  };
  const catalog = withFaults(sqlite(), (real) => ({
    commit: (since, decide, above) =>
      real.commit(
        since,
        (changes, stamp) => {
          const writes = decide(changes, stamp);
          if (writes.length > 0) write();
          return writes;
        },
        above,
      ),
  }));
  const store = withFaults(folder(), (real) => ({
    async put(key, file) {
      write();
      await real.put(key, file);
    },
  }));
  return { life, config: { ...stored, catalog, store } };
}

async function expectAll(app: Continuum): Promise<void> {
  for (const name of ["payments", "hourly"]) expect((await app.query(name)).map((row) => row.cents)).toEqual(cents);
}

test("the first release's files are packed into pages, whichever write the process is killed at", async () => {
  setLimits({ recentEntriesKept: 2, pageEntriesMax: 2, rootPagesMax: 1 });
  let kills = 0;
  for (let isDone = false; !isDone; kills++) {
    const clock = new VirtualClock("2024-03-01T08:01:00Z");
    const deployment = new Deployment(clock);
    cpSync(fixture, deployment.directory, { recursive: true });
    const count = (collection: string): number => entriesOf(deployment.directory, collection).length;
    const { life, config: dying } = dyingAt(kills + 1);
    const run = (await deployment.open(dying)).run({ once: true });
    await run.catch((error) => expect(life.isDead, String(error)).toBe(true));
    isDone = !life.isDead;
    await deployment.closeAll();

    // The first release would see none of the files below a page, so the first write of all must make it refuse.
    expect(entriesOf(deployment.directory, "project")).toMatchObject([{ format: kills === 0 ? 1 : 2 }]);

    deployment.remove("cache");
    const app = await deployment.open(stored);
    await expectAll(app);
    await clock.advance("2h");
    await app.run({ once: true });
    expect([count("segmentPage/payments"), count("layerPage/hourly")]).toEqual([1, 1]);
    await expectAll(app);
    if (isDone) expect(await app.verify()).toMatchObject({ ok: true });
    await deployment.closeAll();
  }
  expect(kills).toBeGreaterThan(12);
});
