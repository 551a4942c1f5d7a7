import { expect, test } from "vitest";
import type { Store } from "../../../core/ports/store.ts";
import { counting, eventually } from "../counting.ts";
import { setLimits } from "../set-limits.ts";

const uploadsMax = 5;

test("segments are compacted even while archiving is so slow that more is always due", async () => {
  setLimits({ compactionFanIn: 2 });
  let uploads = 0;
  let mostRows = 0;
  // Each segment's upload lasts until another record has been read, and is old enough to be archived.
  const store = (real: Store): Partial<Store> => ({
    async put(key, file) {
      await real.put(key, file);
      if (!key.includes("/segments/") || uploads === uploadsMax) return;
      mostRows = Math.max(mostRows, ...(await segments()).map(({ rows }) => rows));
      await put(0, uploads + 1);
      await eventually(() => window(0)).toMatch(`${uploads + 2} `);
      project.clock.skip(2000);
      uploads++;
    },
  });
  const { project, put, segments, window } = await counting({
    faults: { store },
    stream: { archive: { segmentAge: "1s" } },
  });
  await put(0, 0);
  await project.live(async () => {
    await eventually(() => window(0)).toBe("1 provisional");
    project.clock.skip(2000);
    await eventually(() => uploads).toBe(uploadsMax);
  });
  expect(mostRows).toBeGreaterThan(1);
});
