import { type Column, count, decoder, job, sum, t, tumbling } from "continuum-pipeline";
import { describe, expect, test } from "vitest";
import { testProject } from "../../project.ts";
import { events, send } from "./reading.ts";

/** A job that sums one column, so that a change of column is also a new version of it. */
function summing(name: string, columns: Record<string, Column>, options: Parameters<typeof events>[1] = {}) {
  const total = events(columns, options)
    .window(tumbling("1h"))
    .aggregate((event) => ({ rows: count(), total: sum(Reflect.get(event, name)) }));
  return { jobs: [job("totals", total)] };
}
const messages = ['{"a":1,"b":10,"c":1}', '{"a":2,"b":20,"c":"x"}'];
const a = t.int();

describe.each([
  ["the log", { raw: true, archived: false }],
  ["the archive", { raw: true, archived: true }],
  ["the log, with raw: false", { raw: false, archived: false }],
  ["the archive, with raw: false", { raw: false, archived: true }],
])("history in %s", (_, { raw, archived }) => {
  const options = { archive: { raw } };
  const hasMessages = raw || !archived;
  async function started(columns: Record<string, Column> = { a }) {
    const project = await testProject(summing("a", columns, options));
    await send(project, messages);
    await project.run();
    if (archived) await project.app.archive({ trim: true });
    return project;
  }

  test.each(["run", "rerun"])("fills an added column in where it can, for a %s", async (command) => {
    const app = await (await started()).another(summing("b", { a, b: t.int().nullable() }, options));
    await (command === "run" ? app.run({ once: true }) : app.rerun("totals"));
    expect(await app.query("totals")).toMatchObject([{ rows: 2, total: hasMessages ? 30 : null }]);
  });

  test("refuses a column that doesn't fit, and changes nothing", async () => {
    const project = await started();
    const before = await project.app.status();
    const app = await project.another(summing("c", { a, c: t.int() }, options));
    for (const act of [() => app.run({ once: true }), () => app.run(), () => app.archive(), () => app.rerun("totals")])
      await expect(act()).rejects.toThrow(/Column "c"/);
    await project.reopen();
    expect((await project.app.status()).jobs).toEqual(before.jobs);
    await project.run();
    expect(await project.app.query("totals")).toMatchObject([{ rows: 2, total: 3 }]);
  });

  test("keeps a column that is removed and then put back", async () => {
    const project = await started({ a, b: t.int() });
    await project.app.archive();
    await (await project.another(summing("a", { a }, options))).run({ once: true });
    await project.reopen();
    await project.run();
    expect((await project.app.query("events")).map((row) => row.b)).toEqual([10, 20]);
  });

  test("takes in rejects once the decoder is fixed", async () => {
    const reading = (mark: string, version: number) => {
      const format = decoder((bytes) => ({ a: Number(String(bytes).replace(mark, "")) }), { version });
      return summing("a", { a }, { ...options, format });
    };
    const project = await testProject(reading("", 1));
    await send(project, ["1", "#2", "junk"]);
    await project.run();
    if (archived) await project.app.archive({ trim: true });
    await project.app.advance("events", "2026-02-01");
    await project.run();
    const app = await project.another(reading("#", 2));
    expect(await app.retryRejects("events")).toEqual({ accepted: 1, rejected: 1 });
    await app.run({ once: true });
    expect(await app.query("totals")).toMatchObject([{ rows: 2, total: 3, _status: "complete" }]);
  });
});
