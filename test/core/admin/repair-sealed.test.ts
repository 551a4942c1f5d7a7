import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cutTable } from "../../../core/catalog/job/layers.ts";
import { day, jobsOf, openBooks } from "../engine/seal/books.ts";
import { setLimits } from "../set-limits.ts";

async function sealedBooks() {
  setLimits({ inlineBytesMax: 0 });
  const books = await openBooks();
  await books.sell("1 a 10", "1 b 5", "2 a 1");
  await books.project.app.seal("daily", { to: day(2) });
  await books.sell("1 a 2");
  const lose = (table: string) => {
    const folder = join(books.project.directory, "store/jobs/daily", table);
    for (const name of readdirSync(folder)) rmSync(join(folder, name));
    rmSync(join(books.project.directory, "cache/objects"), { recursive: true, force: true });
  };
  const state = async (app = books.project.app) => [
    await books.rows("daily", app),
    await books.rows("booked", app),
    await books.adjustments(app),
  ];
  return { ...books, lose, state, before: await state() };
}

test("a repair gives sealed rows back as they were, and books nothing twice", async () => {
  const { project, lose, state, before } = await sealedBooks();
  for (const table of ["rows", "adjusted"]) {
    lose(table);
    expect(await project.app.verify({ repair: true })).toMatchObject({ faults: [], repairs: [{ kind: "object" }] });
    await project.run();
    expect(await state()).toEqual(before);
  }

  const rows = [{ from: Date.parse(day(1)), to: Date.parse(day(2)) }];
  await project.internals.runtime.catalog.commit((draft) => cutTable(draft, "daily", "rows", rows));
  expect((await project.app.verify()).faults).toMatchObject([
    { kind: "seal", problem: expect.stringContaining("hash") },
  ]);
  expect((await project.app.verify({ repair: true })).faults).toEqual([]);
  await project.run();
  expect(await state()).toEqual(before);
});

test("what can't be made again as it was sealed is left, until it is unsealed", async () => {
  const { project, lose, rows } = await sealedBooks();
  const doubled = await project.another({ jobs: jobsOf({ rate: 2 }) });
  await doubled.run({ once: true });
  lose("adjustments");
  expect((await doubled.verify({ repair: true })).repairs[0].outcome).toContain("the only copy of some adjustments");
  lose("rows");
  const { ok, repairs } = await doubled.verify({ repair: true });
  expect(ok).toBe(false);
  expect(repairs.map(({ outcome }) => outcome)).toContainEqual(expect.stringContaining("no longer come out the same"));

  await doubled.unseal("daily", { from: "2000-01-01" });
  expect((await doubled.verify({ repair: true })).faults).toEqual([]);
  expect(await rows("daily", doubled)).toEqual(["1 a 24 complete", "1 b 10 complete", "2 a 2 provisional"]);
});
