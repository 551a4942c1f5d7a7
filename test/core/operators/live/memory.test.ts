import { count, countDistinct, job, stream, sum, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { statesOf } from "../../operator-states.ts";
import { runBy, withLimits } from "../../paths.ts";
import { testProject } from "../../project.ts";
import { expectRerunToAgree } from "./batches.ts";

const events = stream("events", { columns: { at: t.timestamp(), id: t.int(), k: t.int() }, time: "at" });
const range = (from: number, length: number): number[] => Array.from({ length }, (_, at) => from + at);
const event = (id: number, k: number) => ({ at: new Date(id), id, k });

/** Long keys make much state from few records. */
const keyLength = 300;
const wide = events.map({ id: t.int(), k: t.string() }, ({ id, k }) => ({ id, k: `${k}`.padEnd(keyLength, ".") }));

/** The operators get 1 MiB, while DuckDB keeps enough to work in. */
const smallProject = (flow) =>
  withLimits({ stateMemoryShare: 1 / 64 }, () => testProject({ jobs: [job("subject", flow)], memory: "64MiB" }));

const keysInBatch = 500;
const batches = 10;

test.each([
  [
    "a join",
    wide
      .join("first", wide, { on: { k: "k" }, within: { before: "1h" }, pick: "first" })
      .select((row) => ({ since: row.id.sub(row.first.id) }))
      .where((row) => row.since.gt(0)),
  ],
  [
    "an aggregate",
    wide
      .groupBy("k")
      .aggregate((row) => ({ n: count(), total: sum(row.id) }))
      .where((row) => row.n.gt(1))
      .select((row) => ({ total: row.total })),
  ],
  [
    "a process",
    wide.process("p", {
      key: "k",
      columns: { first: t.int() },
      onEvent({ id }, state, emit) {
        if (state.has("first")) emit({ first: state.get("first") });
        else state.set("first", id);
      },
    }),
  ],
])("%s whose state is far larger than its memory stays on the live path, and within its share", async (_, flow) => {
  const project = await smallProject(flow);
  const share = project.internals.runtime.memory.stateBytes;
  const total = (bytes: "heapBytes" | "diskBytes"): number =>
    statesOf(project).reduce((sum, state) => sum + state[bytes], 0);
  const tick = async (records: object[]): Promise<void> => {
    await project.app.append(events, records);
    expect(await runBy(project, "tick")).toEqual(["tick"]);
    expect(total("heapBytes")).toBeLessThanOrEqual(share);
  };
  await project.run();
  for (const batch of range(0, batches)) await tick(range(batch * keysInBatch, keysInBatch).map((id) => event(id, id)));
  expect(total("diskBytes")).toBeGreaterThan(2 * share);

  const keys = batches * keysInBatch;
  await tick(range(0, 100).map((at) => event(keys + at, at * 47)));
  const rows = await project.app.query("subject");
  expect(rows).toHaveLength(100);
  await expectRerunToAgree(project);
});

test("one key whose state can't fit in memory is computed in bulk", async () => {
  const kinds = wide.groupBy().aggregate((row) => ({ n: countDistinct(row.k) }));
  const project = await smallProject(kinds);
  await project.run();
  const taken = [];
  for (const batch of range(0, 5)) {
    await project.app.append(
      events,
      range(batch * keysInBatch, keysInBatch).map((id) => event(id, id)),
    );
    taken.push((await runBy(project, "tick")).at(-1));
    expect(await project.app.query("subject")).toMatchObject([{ n: (batch + 1) * keysInBatch }]);
  }
  expect([taken[0], taken.at(-1)]).toEqual(["tick", "bulk"]);
  expect(statesOf(project).map(({ heapBytes }) => heapBytes)).toEqual([0]);
  expect(project.warnings).toEqual([]);
});
