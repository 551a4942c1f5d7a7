import { count, job, stream, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { limits } from "../../../../core/base/limits.ts";
import { EarliestNeed } from "../../../../core/operators/common/state/earliest-need.ts";
import { statesOf } from "../../operator-states.ts";
import { runBy } from "../../paths.ts";
import { testProject } from "../../project.ts";
import { setLimits } from "../../set-limits.ts";
import { expectRerunToAgree } from "./batches.ts";

const events = stream("events", { columns: { at: t.timestamp(), k: t.int() }, time: "at" });
const tickMs = 15_000;
const keys = [1, 2, 3, 4, 5];

const counts = events
  .window(tumbling("1s"))
  .groupBy("k")
  .aggregate(() => ({ n: count() }));
const numbered = events.process("number", {
  key: "k",
  columns: { n: t.int() },
  onEvent(_, state, emit) {
    state.set("n", (state.get("n") ?? 0) + 1);
    emit({ n: state.get("n") });
  },
});

async function ticking(flow) {
  const project = await testProject({ jobs: [job("subject", flow)] });
  await project.run();
  /** Gives the bytes of state afterwards. */
  const tick = async (someKeys = keys, time = project.clock.now()): Promise<number> => {
    await project.app.append(
      events,
      someKeys.map((k) => ({ at: new Date(time), k })),
    );
    expect(await runBy(project, "tick")).toEqual(["tick"]);
    project.clock.skip(tickMs);
    return statesOf(project).reduce((sum, state) => sum + state.heapBytes, 0);
  };
  return { project, tick };
}

test.each([
  ["an aggregate", counts],
  ["a process", numbered],
])("under a steady load, the state of %s stops growing within three minutes, and stays level", async (_, flow) => {
  const { project, tick } = await ticking(flow);
  const start = project.clock.now();
  const sizes = [];
  while (project.clock.now() < start + 6 * 60_000) sizes.push(await tick());
  const level = sizes.slice(sizes.length / 2);
  expect(Math.min(...level)).toBeGreaterThan(0);
  expect(Math.max(...level) / Math.min(...level)).toBeLessThan(1.05);

  await tick(keys, start);
  await expectRerunToAgree(project);
});

test("much idle state is dropped over several ticks, and not in one", async () => {
  setLimits({ stateIdleMs: tickMs, stateSweptEntries: 50 });
  const { tick } = await ticking(counts);
  const full = await tick(Array.from({ length: 200 }, (_, k) => k));
  const sizes = [];
  while (sizes.length < 12) sizes.push(await tick([0]));
  const drops = sizes.map((size, at) => (sizes[at - 1] ?? full) - size);
  expect(Math.max(...drops)).toBeLessThan(full / 3);
  expect(sizes.at(-1)).toBeLessThan(full / 20);
});

test("what the last record needed is kept for the next, however long that takes to come", () => {
  const need = new EarliestNeed(limits.stateIdleMs);
  for (const hour of [1, 2, 3]) need.note(hour, hour * 3_600_000);
  expect(need.time).toBe(2);
});
