import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { count, job, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { runBy } from "../../paths.ts";
import { testProject } from "../../project.ts";
import { minute, ping, pingsOf } from "./silence.ts";

const pending = 1_000_000;

function heapMiB(): number {
  setFlagsFromString("--expose-gc");
  runInNewContext("gc")();
  return process.memoryUsage().heapUsed / 2 ** 20;
}

test("a million pending timers are not in the heap, leave a job to its ticks, and all fire at once", {
  timeout: 1_800_000,
}, async () => {
  const pings = pingsOf();
  const silent = pings.process("silence", {
    key: "device",
    columns: { device: t.string() },
    onEvent: ({ at }, state) => state.setTimer("quiet", at.getTime() + 60_000),
    onTimer: ({ key }, _, emit) => emit(key),
  });
  const counts = job(
    "counts",
    silent.window(tumbling("1h")).aggregate(() => ({ n: count() })),
  );
  const project = await testProject({ jobs: [counts] });
  const { app } = project;
  const before = heapMiB();
  for (let from = 0; from < pending; from += 100_000)
    await app.append(
      pings,
      Array.from({ length: 100_000 }, (_, at) => ping(`d${from + at}`, 0)),
    );
  await project.run();
  await app.append(pings, [ping("d0", 0.5)]);
  expect(await runBy(project, "tick")).toEqual(["tick"]);
  expect(heapMiB() - before).toBeLessThan(80);

  await app.advance(pings, minute(60));
  await project.run();
  expect(await app.query(counts)).toMatchObject([{ n: pending, _status: "complete" }]);
});
