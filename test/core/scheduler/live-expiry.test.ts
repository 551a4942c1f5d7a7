import { job, t } from "continuum-pipeline";
import { beforeEach, expect, test } from "vitest";
import { systemClock } from "../../../connectors/system-clock/system-clock.ts";
import { confirmAtOnce } from "../confirm-at-once.ts";
import { eventStream, eventually, put, second } from "../counting.ts";
import { testProject } from "../project.ts";

beforeEach(confirmAtOnce);

const events = eventStream("events", { archive: { keep: "20s", segmentAge: "0s" } });

test.each([
  ["a view whose input has expired shows no change that it can't publish", "1h", 3],
  ["a view over all time goes on after its input has expired, and never steps back", undefined, 4],
])("%s", async (_, window, last) => {
  const project = await testProject({ streams: [events] });
  const times = async () => (await project.app.query(events)).map(({ at }) => at.getTime() / 1000);
  const shown = [];
  await project.live(async () => {
    const view = await project.app.view({ stream: "events", window, aggregates: { n: { fn: "count" } } });
    const stop = new AbortController();
    const following = (async () => {
      for await (const { rows } of view.updates({ signal: stop.signal })) shown.push(rows[0]?.n ?? 0);
    })();
    await eventually(() => shown.length).toBeGreaterThan(0);
    await put(project.log, "events", 0, [1, 2, 50]);
    await eventually(times).toEqual([50]);
    await put(project.log, "events", 0, [51]);
    await eventually(times).toEqual([50, 51]);
    await systemClock.sleep(500);
    stop.abort();
    await following;
  });
  expect(shown.at(-1)).toBe(last);
  expect(shown).toEqual(shown.toSorted());
});

test("a re-run of times before some expired records doesn't drop their saved calls", async () => {
  const numbered = job(
    "numbered",
    events.process("number", {
      columns: { n: t.int() },
      onEvent(_, state, emit) {
        state.set("n", (state.get("n") ?? 0) + 1);
        emit({ n: state.get("n") });
      },
    }),
  );
  const project = await testProject({ jobs: [numbered] });
  const add = async (time) => {
    await put(project.log, "events", 0, [time]);
    await project.run();
  };
  await add(10);
  await add(50);
  expect(await project.app.query(events)).toMatchObject([{ at: second(50) }]);
  await expect(project.app.rerun(numbered, { from: second(0), to: second(5) })).rejects.toThrow("can't be re-run");
  await add(51);
  expect(await project.app.query(numbered)).toMatchObject([{ n: 1 }, { n: 2 }, { n: 3 }]);
});
