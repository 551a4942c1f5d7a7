import { job, max, previous, stddev, stream, sum, t } from "continuum-pipeline";
import { expect, onTestFinished, vi } from "vitest";
import { definitions } from "../../../../core/operators/aggregate/definitions/table.ts";
import { LiveOver } from "../../../../core/operators/over/live.ts";
import { runBy } from "../../paths.ts";
import { testProject } from "../../project.ts";

const columns = { cents: t.int() };
const payments = stream("payments", { columns: { ...columns, at: t.timestamp() }, time: "at" });
export const history = 1500;

/** One key with a long history, and a way to see what each further run costs. */
export async function busyKey(within: string) {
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
