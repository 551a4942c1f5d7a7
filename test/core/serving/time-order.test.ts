import { stream, t } from "continuum-pipeline";
import { expect, onTestFinished, test, vi } from "vitest";
import { OutOfMemoryError } from "../../../core/sql/explain-error.ts";
import { Session } from "../../../core/sql/session.ts";
import { parquet } from "../../../core/sql/text.ts";
import { testProject } from "../project.ts";

test("rows that are too wide for one sort come in the same order from a sort in pieces", async () => {
  const notes = stream("notes", { columns: { n: t.int(), text: t.string(), at: t.timestamp() }, time: "at" });
  const project = await testProject({ streams: [notes], partitions: 3 });
  // Many rows share each time, so pieces end within a time.
  const rows = Array.from({ length: 60 }, (_, n) => ({ n, text: "x".repeat(n), at: new Date(1e12 + ((n * 7) % 4)) }));
  await project.app.append(notes, rows);
  await project.run();
  const limits = [undefined, 25, 0];
  const expected = await Promise.all(limits.map((limit) => project.app.query(notes, { limit })));

  Object.assign(project.internals.runtime.memory, { outputPieceBytes: 1000 });
  const { run } = Session.prototype;
  let pieces = 0;
  const spy = vi.spyOn(Session.prototype, "run").mockImplementation(async function (sql) {
    if (/^(CREATE .* AS|COPY) \(?FROM \(SELECT \* EXCLUDE \(_time\).*ORDER BY _time, _id LIMIT/s.test(sql))
      throw new OutOfMemoryError("unavailable", { problem: "Out of Memory Error.", remedy: "Raise it." });
    if (sql.includes("_time BETWEEN")) pieces++;
    return run.call(this, sql);
  });
  onTestFinished(() => spy.mockRestore());
  for (const [at, limit] of limits.entries()) expect(await project.app.query(notes, { limit })).toEqual(expected[at]);
  expect(pieces).toBeGreaterThan(10);
  const file = `${project.root}/notes.parquet`;
  expect(await project.app.queryToParquet(notes, file)).toBe(60);
  const written = await project.internals.task("reading", undefined, ({ sql }) =>
    sql.numbers(`SELECT n FROM ${parquet([file])}`),
  );
  expect(written.flat()).toEqual(expected[0].map(({ n }) => n));
});
