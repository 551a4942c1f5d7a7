import { type Change, job, sqlite, stream, t } from "continuum-pipeline";
import { expect } from "vitest";
import { testProject } from "../../project.ts";
import { choosySink } from "./choosy-sink.ts";

/** Has a sink refuse three rows in four, over several deliveries, and then take them all. */
export async function refuseInBulk(deliveries: number, rowsEach: number): Promise<void> {
  // A column called rowid hides the one by which DuckDB numbers rows.
  const numbers = stream("numbers", { columns: { rowid: t.int(), at: t.timestamp() }, time: "at" });
  const { state, sink } = choosySink((change: Change) => change.kind === "upsert" && Number(change.row.rowid) % 4 > 0);
  const project = await testProject({ jobs: [job("copy", numbers, { sinks: [sink] })] });
  const all = deliveries * rowsEach;
  for (let from = 0; from < all; from += rowsEach) {
    const rows = Array.from({ length: rowsEach }, (_, at) => ({ rowid: from + at, at: new Date(from + at) }));
    await project.app.append(numbers, rows);
    await project.run();
  }
  expect(state.rows.size).toBe(all / 4);
  const listed = await project.app.rejects("copy", { limit: 3 });
  expect(listed).toMatchObject({ total: all * 0.75, rejects: [1, 2, 3].map((rowid) => ({ record: { rowid } })) });
  expect(project.warnings.length).toBeLessThanOrEqual(11 * deliveries);

  const database = await sqlite().connect(project);
  const { entries } = await database.changesSince(0).finally(() => database.close());
  const files = entries.filter(({ collection, body }) => collection === "sinkRejects/copy" && body !== null);
  expect(files.length).toBeLessThanOrEqual(Math.log2(deliveries) + all / 50_000);
  expect(JSON.stringify(files).length).toBeLessThan(10_000);

  state.refuses = () => false;
  expect(await project.app.retryRejects("copy")).toEqual({ accepted: all * 0.75, rejected: 0 });
  expect([state.rows.size, state.taken.length]).toEqual([all, all]);
}
