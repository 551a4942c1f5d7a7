import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { avg, count, type DiffReport, type Job, job, stream, sum, t, tumbling } from "continuum-pipeline";
import { afterAll, beforeAll } from "vitest";
import { quote } from "../../../../core/sql/text.ts";
import { Project } from "../../project.ts";

export const day = (n: number): Date => new Date(Date.UTC(2026, 2, n));

export const orders = stream("orders", {
  columns: { id: t.int(), shop: t.string(), amount: t.decimal(10, 2), at: t.timestamp() },
  time: "at",
  lateness: "0s",
});

export const dailyOf = (source: Pick<typeof orders, "window">) =>
  source
    .window(tumbling("1d"))
    .groupBy("shop")
    .aggregate((order) => ({ orders: count(), total: sum(order.amount), mean: avg(order.amount) }));

export const daily = job("daily", dailyOf(orders));

/** The last of these leaves its day provisional. */
export const sales = [
  { id: 1, shop: "north", amount: "10.00", at: "2026-03-01T09:00Z" },
  { id: 2, shop: "north", amount: "2.50", at: "2026-03-01T10:00Z" },
  { id: 3, shop: "south", amount: "7.00", at: "2026-03-01T23:30Z" },
  { id: 4, shop: "north", amount: "1200.10", at: "2026-03-02T09:00Z" },
  { id: 5, shop: "south", amount: "3.00", at: "2026-03-13T09:00Z" },
];

/** One project for all the tests of a file, since a diff changes nothing. */
export function sharedProject(jobs: readonly Job<unknown>[], fill: (project: Project) => Promise<void>) {
  let project: Project;
  let files = 0;
  beforeAll(async () => {
    project = await Project.open({ jobs });
    await fill(project);
    await project.run();
  });
  afterAll(() => project.close());
  const newPath = (): string => join(project.root, `old-${++files}`);
  return {
    get project() {
      return project;
    },
    file(contents: string | Uint8Array): string {
      const path = newPath();
      writeFileSync(path, contents);
      return path;
    },
    async parquet(query: string, options = ""): Promise<string> {
      const path = newPath();
      const copy = `COPY (${query}) TO ${quote(path)} (FORMAT parquet${options})`;
      await project.internals.task("writing", undefined, ({ sql }) => sql.run(copy));
      return path;
    },
  };
}

/** Each difference in a few words, such as `changed north total`. */
export function summary({ rows }: DiffReport, column = "shop"): string[] {
  return rows.map(({ change, before, after, columns }) => [change, (after ?? before)?.[column], ...columns].join(" "));
}
