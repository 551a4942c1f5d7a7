import { job, t } from "continuum-pipeline";
import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../laws/seeds.ts";
import { runBy, withLimits } from "../../paths.ts";
import { testProject } from "../../project.ts";
import { minute, minutesOf, ping, pingsOf } from "./silence.ts";

const pings = pingsOf();

/** Numbers each of a device's pings, and each two minutes of its silence. */
function beating() {
  const counted = { calls: 0 };
  const beat = (state, emit, what, at) => {
    counted.calls++;
    state.set("n", (state.get("n") ?? 0) + 1);
    state.setTimer("beat", at.getTime() + 120_000);
    emit({ what, n: state.get("n"), at });
  };
  const flow = pings.process("beats", {
    key: "device",
    columns: { what: t.string(), n: t.int(), at: t.timestamp() },
    onEvent: ({ device, at }, state, emit) => beat(state, emit, device, at),
    onTimer: ({ at }, state, emit) => beat(state, emit, "silent", at),
  });
  return { counted, beats: job("beats", flow) };
}

test.each(["tick", "bulk"])("by %s, a record dated years ahead costs a repeating timer few calls", async (path) => {
  const { counted, beats } = beating();
  const project = await testProject({ jobs: [beats] });
  await project.app.append(pings, [ping("a", 0), ping("a", 5_000_000)]);
  await project.run();
  counted.calls = 0;
  await project.app.append(pings, [ping("a", 3)]);
  await project.app.advance(pings, minute(6));
  expect(await runBy(project, path)).toEqual([path]);
  expect(counted.calls).toBeLessThan(110);
  const rows = await project.app.query(beats);
  expect(rows.map(({ what, at }) => `${what}@${minutesOf(at)}`)).toEqual(["a@0", "silent@2", "a@3", "silent@5"]);
  expect((await project.app.state(beats, { key: "a" })).timers).toMatchObject([{ name: "beat" }]);
});

const rounds = fc.array(
  fc.record({
    sent: fc.array(fc.tuple(fc.constantFrom("a", "a", "b"), fc.constantFrom(0, 1, 2, 8, 8, 10, 16, 16, 17, 24))),
    frontier: fc.nat(25),
    path: fc.constantFrom("tick", "push", "bulk"),
  }),
  { minLength: 3, maxLength: 4 },
);

test("a record that has waited for the frontier gives the rows and ids that it would have given at once", () =>
  fc.assert(
    fc.asyncProperty(fc.noBias(rounds), fc.nat(2), async (history, timersAheadMax) => {
      const project = await testProject({ jobs: [beating().beats] });
      await withLimits({ timersAheadMax }, async () => {
        let reached = 0;
        for (const { sent, frontier, path } of [...history, { ...history[0], sent: [], frontier: 30 }]) {
          await project.app.append(
            pings,
            sent.map(([device, at]) => ping(device, at)),
          );
          reached = Math.max(reached, frontier);
          await project.app.advance(pings, minute(reached));
          await runBy(project, path);
        }
      });
      const rows = await project.app.query("beats");
      // With the frontier past every record, a re-run has none wait.
      await project.app.rerun("beats");
      expect(rows).toEqual(await project.app.query("beats"));
      await project.closeAll();
    }),
    seeded(1, 3),
  ));
