import { job, max, previous, stddev, stream, sum, t } from "continuum-pipeline";
import { expect, onTestFinished, test, vi } from "vitest";
import { definitions } from "../../../../core/operators/aggregate/definitions/table.ts";
import { StateSpace } from "../../../../core/operators/common/state/state-space.ts";
import { LiveOver } from "../../../../core/operators/over/live.ts";
import { statesOf } from "../../operator-states.ts";
import { runBy } from "../../paths.ts";
import { testProject } from "../../project.ts";
import { setLimits } from "../../set-limits.ts";

const columns = { cents: t.int() };
const payments = stream("payments", { columns: { ...columns, at: t.timestamp() }, time: "at" });
const history = 1500;

/** One key with a long history, and a way to see what each further run costs. */
async function busyKey(within: string) {
  const work = { read: 0, accumulated: 0 };
  for (const fn of ["sum", "max", "stddev"] as const) {
    const { live } = definitions[fn];
    vi.spyOn(definitions[fn], "live").mockImplementation((...given) => {
      const accumulator = live(...given);
      const add = (...args) => {
        work.accumulated++;
        return accumulator.add(...args);
      };
      return { ...accumulator, add };
    });
  }
  const pushes = vi.spyOn(LiveOver.prototype, "push");
  onTestFinished(() => void vi.restoreAllMocks());

  const flow = payments
    .map(columns, (row) => {
      work.read++;
      return row;
    })
    .over({ within }, ({ cents }) => ({
      total: sum(cents),
      most: max(cents),
      spread: stddev(cents),
      before: previous(cents),
    }));
  const project = await testProject({ jobs: [job("subject", flow)] });
  const add = async (path, from: number, length: number) => {
    Object.assign(work, { read: 0, accumulated: 0 });
    pushes.mockClear();
    const records = Array.from({ length }, (_, at) => ({ at: from + 10 * at, cents: 1 + (at % 97) }));
    await project.app.append(payments, records);
    expect(await runBy(project, path)).toEqual([path]);
    return { ...work, changes: pushes.mock.settledResults.flatMap(({ value }) => value).length };
  };
  // Only `stddev` is computed in JavaScript, and a row goes into it once, and out of it once at most.
  const bulk = await add("bulk", 0, history);
  expect(bulk.accumulated).toBeLessThanOrEqual(2 * history);
  await add("tick", 10 * history, 10);
  return { project, add, head: 10 * (history + 10) };
}

test.each([
  ["10s", 2],
  ["forever", 1],
])("within %s, a record costs the rows that it changes, however many its frame has", async (within, ends) => {
  setLimits({ runningLookBackMs: 1000 });
  const { project, add, head } = await busyKey(within);
  // Each of three aggregates takes a row in, and a moving frame lets one go.
  const inOrder = { read: 10, accumulated: 10 * 3 * ends, changes: 10 };
  expect(await add("tick", head, 10)).toEqual(inOrder);
  expect(await add("push", head + 100, 10)).toEqual(inOrder);

  // Five rows come after this one.
  const late = await add("tick", head + 145, 1);
  expect(late).toMatchObject({ read: 1, changes: 1 + 2 * 5 });
  expect(late.accumulated).toBeLessThan(200);
  expect(await add("tick", head + 200, 10)).toMatchObject({ read: 10, changes: 10 });
  expect(await project.app.rerun("subject")).toMatchObject({ added: 0, changed: 0, removed: 0 });
});

test("running totals keep only recent rows, and keep more once a late record has needed a fill", async () => {
  setLimits({ runningLookBackMs: 100 });
  const { project, add, head } = await busyKey("forever");
  await add("tick", head, 1000);
  const [state] = statesOf(project);
  expect(state.write("[]", -1e15).count).toBeLessThan(64);

  const end = head + 10_000;
  expect(await add("tick", end - 2005, 1)).toMatchObject({ read: history + 1011, changes: 1 + 2 * 200 });
  expect(await add("tick", end - 3005, 1)).toMatchObject({ read: 1, changes: 1 + 2 * 301 });
  expect(await project.app.rerun("subject")).toMatchObject({ added: 0, changed: 0, removed: 0 });
});

test("a busy key with a short frame sheds its old rows, and so stays in the ticks", async () => {
  const { project, add, head } = await busyKey("100ms");
  // That is room for some 400 rows.
  vi.spyOn(StateSpace.prototype, "entryBytesMax", "get").mockReturnValue(100_000);
  for (let batch = 0; batch < 8; batch++)
    expect(await add("tick", head + 1000 * batch, 100)).toMatchObject({ read: 100, changes: 100 });
  // A late record has the rows that it needs filled again.
  expect(await add("tick", head + 5, 1)).toMatchObject({ changes: 1 + 2 * 10 });
  expect(await project.app.rerun("subject")).toMatchObject({ added: 0, changed: 0, removed: 0 });
});
