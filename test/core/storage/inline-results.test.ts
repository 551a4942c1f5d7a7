import { job, stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { entriesOf } from "../catalog-rows.ts";
import { testProject } from "../project.ts";
import { setLimits } from "../set-limits.ts";

const events = stream("events", { columns: { at: t.timestamp(), id: t.int() }, time: "at" });
const inlineBytesMax = 4000;
const [runs, perRun] = [7, 100];

test("result files that each fit in the catalog are merged and uploaded once they don't fit together", async () => {
  setLimits({ inlineBytesMax, patchesMax: 0 });
  const project = await testProject({ jobs: [job("copy", events)] });
  const inlineBytes = [];
  for (let run = 0; run < runs; run++) {
    const ids = Array.from({ length: perRun }, (_, at) => run * perRun + at);
    await project.app.append(
      events,
      ids.map((id) => ({ at: new Date(id * 1000), id })),
    );
    await project.run();
    const inline = entriesOf(project.directory, "layer/copy").filter(({ file }) => "base64" in file);
    inlineBytes.push(inline.reduce((sum, { file }) => sum + file.bytes, 0));
  }
  expect(inlineBytes[0]).toBeGreaterThan(inlineBytesMax / runs);
  expect(Math.max(...inlineBytes)).toBeLessThanOrEqual(inlineBytesMax);
  expect((await project.app.query("copy")).map(({ id }) => id)).toEqual([...Array(runs * perRun).keys()]);
});
