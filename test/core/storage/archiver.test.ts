import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { CatalogDatabase } from "../../../core/ports/catalog-database.ts";
import type { Store } from "../../../core/ports/store.ts";
import { counting, eventStream, eventually, fault, pausePoint } from "../counting.ts";

/** The store takes each object, and its caller then waits at the point. */
function pausingStore() {
  const point = pausePoint();
  const uploaded: string[] = [];
  const store = (real: Store): Partial<Store> => ({
    async put(key, file) {
      await real.put(key, file);
      uploaded.push(real.locate(key));
      await point.pass();
    },
  });
  return { point, uploaded, store };
}

test.each(["segment", "read", "changelog", "upload"])(
  "a commit of a %s whose reply is lost counts once",
  async (kind) => {
    let lost = false;
    const catalog = (real: CatalogDatabase): Partial<CatalogDatabase> => ({
      async commit(since, decide) {
        let lose = false;
        await real.commit(since, (changes, stamp) => {
          const writes = decide(changes, stamp);
          lose = !lost && writes.some(({ collection, body }) => collection.startsWith(kind) && body !== null);
          return writes;
        });
        lost ||= lose;
        if (lose) throw fault();
      },
    });
    const { project, put, segments, times, window } = await counting({ faults: { catalog } });
    await put(0, 1, 2, 3);
    await project.live(() => eventually(() => window(0)).toBe("3 provisional"));
    await project.app.archive({ trim: true });
    await project.reopen({ loseCache: true });
    await project.run();
    expect(lost).toBe(true);
    expect(await segments()).toMatchObject([{ rows: 3 }]);
    expect([await times(), await window(0)]).toEqual([[1, 2, 3], "3 provisional"]);
  },
);

test("an old writer can't commit offsets that a new one has archived", async () => {
  const { point, uploaded, store } = pausingStore();
  const { project, put, segments, times, window } = await counting();
  await put(0, 1, 2, 3);
  await project.live(() => eventually(() => window(0)).toBe("3 provisional"));
  const old = await project.another({ faults: { store } });
  const late = old.archive().catch((error) => expect(error).toMatchObject({ kind: "conflict" }));
  try {
    await eventually(() => point.arrived).toBe(true);
    await put(0, 4, 5);
    project.clock.skip(60_000);
    await project.run();
    await project.app.archive();
  } finally {
    point.release();
  }
  await late;
  const listed = await segments();
  expect(await times()).toEqual([1, 2, 3, 4, 5]);
  expect(listed.reduce((rows, segment) => rows + segment.rows, 0)).toBe(5);
  expect(listed.filter(({ path }) => uploaded.includes(path))).toEqual([]);
});

test("an upload that the sweeper has cancelled can't be committed, and its span is archived again", async () => {
  const { point, uploaded, store } = pausingStore();
  const { project, put, segments, times, window } = await counting();
  await put(0, 1, 2, 3);
  await project.live(() => eventually(() => window(0)).toBe("3 provisional"));
  const archiving = (await project.another({ faults: { store } })).archive();
  try {
    await eventually(() => point.arrived).toBe(true);
    project.clock.skip(3 * 3_600_000);
    const sweeper = await project.another({ jobs: [], streams: [eventStream("other")] });
    const swept = (): boolean => {
      project.clock.skip(60_000);
      return !uploaded.some(existsSync);
    };
    await project.live(() => eventually(swept).toBe(true), sweeper);
  } finally {
    point.release();
  }
  await archiving;
  await project.app.archive({ trim: true });
  await project.reopen({ loseCache: true });
  expect((await segments()).map(({ path, rawPath }) => existsSync(path) && existsSync(String(rawPath)))).toEqual([
    true,
  ]);
  expect(await times()).toEqual([1, 2, 3]);
});

test("a run archives again when the cache is deleted between writing a segment and uploading it", async () => {
  let isDeleted = false;
  // An upload is registered in the catalog once its file is written, and before the file is read.
  const catalog = (real: CatalogDatabase): Partial<CatalogDatabase> => ({
    commit: (since, decide) =>
      real.commit(since, (changes, stamp) => {
        const writes = decide(changes, stamp);
        if (!isDeleted && writes.some(({ collection }) => collection === "upload")) {
          rmSync(join(project.directory, "cache"), { recursive: true });
          isDeleted = true;
        }
        return writes;
      }),
  });
  const stream = { archive: { segmentAge: "0s" } };
  const { project, put, segments, times } = await counting({ stream, faults: { catalog } });
  await put(0, 1, 2, 3);
  await project.live(() => eventually(segments).toMatchObject([{ rows: 3 }]));
  expect(project.warnings).toEqual([expect.stringContaining("was deleted while it was in use")]);
  await project.app.archive({ trim: true });
  await project.reopen({ loseCache: true });
  expect(await times()).toEqual([1, 2, 3]);
});

test("records that retention takes from a quiet stream after they were read are archived from memory", async () => {
  const { project, put, segments, times, window, holes } = await counting();
  await put(0, 1, 2, 3);
  await project.live(async () => {
    await eventually(() => window(0)).toBe("3 provisional");
    expect(await segments()).toEqual([]);
    await project.log.trim?.("events", 0, 3);
    await eventually(segments).toMatchObject([{ rows: 3 }]);
  });
  await project.reopen({ loseCache: true });
  await project.run();
  expect([await times(), await holes(), await window(0)]).toEqual([[1, 2, 3], [], "3 provisional"]);
});
