import { rmSync } from "node:fs";
import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { job, stream, sum, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import type { Log } from "../../../core/ports/log.ts";
import { confirmAtOnce } from "../confirm-at-once.ts";
import { counting, countPerTen, eventStream, fault, message, put, second } from "../counting.ts";
import { testProject } from "../project.ts";

test.each([false, true])("a late record revises its window and no other (reopened: %s)", async (reopened) => {
  const seen: number[] = [];
  const watched = eventStream("events").filter(({ at }) => seen.push(at.getTime() / 1000) > 0);
  const project = await testProject({ jobs: [job("counts", countPerTen(watched))] });
  await put(project.log, "events", 0, [1, 25]);
  await project.run();
  await project.app.archive({ trim: true });
  if (reopened) await project.reopen({ loseCache: true });
  expect(await project.app.query("counts")).toMatchObject([{ n: 1 }, { n: 1 }]);
  seen.length = 0;
  await put(project.log, "events", 0, [3]);
  await project.run();
  expect(await project.app.query("counts")).toMatchObject([{ n: 2, _status: "complete" }, { n: 1 }]);
  expect(seen).toContain(3);
  expect(seen).not.toContain(25);
});

test("offsets that both tiers hold are counted once", async () => {
  const { project, put, times, window } = await counting();
  await put(0, 0, 1, 2, 3);
  await project.run();
  await project.app.archive();
  await project.log.trim?.("events", 0, 2);
  await put(0, 4, 5);
  await project.reopen({ loseCache: true });
  await project.run();
  expect(await times()).toEqual([0, 1, 2, 3, 4, 5]);
  expect(await window(0)).toBe("6 provisional");
});

test("a window takes its records from both tiers, which divide by offset and not by time", async () => {
  const { project, put, window } = await counting();
  await put(0, 5, 15);
  await project.run();
  await project.app.archive({ trim: true });
  await put(0, 7);
  await project.live(() => expect.poll(() => window(0), { timeout: 20_000 }).toBe("2 complete"));
  await project.reopen({ loseCache: true });
  expect(await project.app.rerun("counts")).toMatchObject({ added: 0, changed: 0, removed: 0 });
  expect(await window(0)).toBe("2 complete");
});

test("offsets that retention takes before the archiver are a lost hole, named aloud, and their range a gap", async () => {
  const { project, put, times, window, holes } = await counting();
  await put(0, 1, 2, 11);
  await project.run();
  await project.app.archive();
  await put(0, 14, 15, 16, 27, 28);
  await project.log.trim?.("events", 0, 5);
  await project.run();
  expect(await times()).toEqual([1, 2, 11, 16, 27, 28]);
  expect(await holes()).toMatchObject([{ kind: "lost", partition: 0, fromOffset: "3", toOffset: "5" }]);
  expect([await window(0), await window(10)]).toEqual(["2 complete", "2 gap"]);
  expect(project.warnings.join()).toMatch(/\b3\b.*\b[45]\b/);
  await project.app.catalog("events", { accept: true });
  expect(await window(10)).toBe("2 complete");
});

test("times that go back and forth over a boundary make one segment", async () => {
  const { project, put, segments } = await counting();
  await put(0, 9, 10, 9, 11, 8, 12);
  await project.run();
  await project.app.archive();
  expect(await segments()).toMatchObject([{ rows: 6 }]);
});

test("a log that is created again is a new source, whose offsets hide no others", async () => {
  const { project, keys } = await counting();
  const append = (at: number, names: string) =>
    project.log.append("events", [[...names].map((k) => ({ value: message(at, k) }))]);
  await append(1, "abc");
  await project.run();
  await project.app.archive();
  rmSync(join(project.directory, "log"), { recursive: true });
  await append(1, "defg");
  await project.run();
  expect(await keys()).toEqual([..."abcdefg"]);
});

test("a first start on a log that begins at offset 1,000 finds no hole", async () => {
  const { project, put, window, holes } = await counting();
  await put(0, ...Array<number>(1000).fill(0), 1, 15);
  await project.log.trim?.("events", 0, 1000);
  await project.run();
  expect([await holes(), await window(0)]).toEqual([[], "1 complete"]);
});

test("a re-run over input that has expired is refused, and the result stays", async () => {
  confirmAtOnce();
  const events = eventStream("events", { archive: { keep: "20s" } });
  const totals = job(
    "totals",
    events.window(tumbling("10s")).aggregate((row) => ({ total: sum(row.v) })),
  );
  const project = await testProject({ jobs: [totals] });
  for (const [at, v] of [
    [1, 4],
    [8, 6],
    [25, 1],
  ] as const) {
    await project.app.append(events, [{ at: second(at), v }]);
    await project.run();
    await project.app.archive({ trim: true });
  }
  await project.run();
  expect(await project.app.query(events)).toMatchObject([{ v: 6 }, { v: 1 }]);
  await expect(project.app.rerun(totals, { from: second(0), to: second(10) })).rejects.toMatchObject({
    kind: "invalid",
  });
  expect(await project.app.query(totals)).toMatchObject([{ total: 10, _status: "complete" }, { total: 1 }]);

  await project.reopen({ loseCache: true });
  await project.app.append(events, [{ at: second(9), v: 100 }]);
  await project.run();
  expect(await project.app.query(totals)).toMatchObject([{ total: 10, _status: "gap" }, { total: 1 }]);
});

test("a tombstone, an empty value and bad JSON are archived byte for byte, and stop nothing", async () => {
  const values = stream("values", { columns: { at: t.timestamp().fromTimestamp(), v: t.int() }, time: "at" });
  const project = await testProject({ streams: [values] });
  const given = ['{"v":1}', null, "", "{bad"];
  await project.log.append("values", [given.map((value) => ({ value }))]);
  await project.run();
  await project.app.archive({ trim: true });
  await project.reopen({ loseCache: true });
  await project.run();
  expect((await project.app.status()).streams).toMatchObject([{ accepted: 1, tombstones: 1, rejected: 2 }]);
  expect((await project.app.rejects(values)).rejects).toMatchObject([
    { offset: "2", value: "" },
    { offset: "3", value: "{bad" },
  ]);

  const [segment] = (await project.app.catalog(values, { files: true })).files ?? [];
  const duck = await DuckDBInstance.create();
  const raw = await (await duck.connect()).runAndReadAll(
    "SELECT decode(value) FROM read_parquet($1) ORDER BY _offset",
    [String(segment?.rawPath)],
  );
  duck.closeSync();
  expect(raw.getRows().flat()).toEqual(given);
});

test.each(["return nothing", "fail"])("fetches that %s at first are not taken for an empty log", async (kind) => {
  let fetches = 0;
  const log = (real: Log): Partial<Log> => ({
    async read(request, into) {
      if (++fetches > 2) return real.read(request, into);
      if (kind === "fail") throw fault();
      return { next: request.from, gone: false };
    },
  });
  const { project, put, times, holes } = await counting({ faults: { log } });
  await put(0, 1, 2, 3);
  await project.run();
  expect([await times(), await holes()]).toEqual([[1, 2, 3], []]);
});
