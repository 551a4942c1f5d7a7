import { type JobOptions, job, stream, sum, t, tumbling } from "continuum-pipeline";
import { type ProjectOptions, testProject } from "../../project.ts";

export const salesOf = (options = {}) =>
  stream("sales", {
    columns: { shop: t.string(), cents: t.int(), at: t.timestamp() },
    time: "at",
    lateness: "0s",
    ...options,
  });

export const day = (number: number) => `2026-03-${String(number).padStart(2, "0")}T00:00:00.000Z`;

/** Each shop's daily total, times `rate`, and a job that sums its adjustments by the day on which they were booked. */
export function jobsOf({
  rate = 1,
  sales = salesOf(),
  ...options
}: JobOptions<never> & { rate?: number; sales?: ReturnType<typeof salesOf> } = {}) {
  const daily = job(
    "daily",
    sales
      .window(tumbling("1d"))
      .groupBy("shop")
      .aggregate(({ cents }) => ({ total: sum(cents.mul(rate)) }))
      .where(({ total }) => total.ne(0)),
    options,
  );
  const booked = job(
    "booked",
    daily
      .adjustments()
      .window(tumbling("1d"))
      .groupBy("shop", "cause")
      .aggregate(({ total, sign }) => ({ total: sum(total.mul(sign)) })),
  );
  return [daily, booked];
}

/** Sales are written as `day shop cents`, and rows as `day shop total status`. */
export async function openBooks(jobs = jobsOf(), options: ProjectOptions = {}) {
  const project = await testProject({ jobs, ...options });
  const append = (...sales: string[]) =>
    project.app.append(
      "sales",
      sales.map((sale) => {
        const [number, shop, cents] = sale.split(" ");
        return { shop, cents: Number(cents), at: Date.parse(day(Number(number))) + 3_600_000 };
      }),
    );
  return {
    project,
    append,
    async sell(...sales: string[]) {
      await append(...sales);
      await project.run();
    },
    rows: async (name = "daily", app = project.app) =>
      (await app.query(name)).map(({ windowStart, shop, cause, total, _status }) =>
        [windowStart.getUTCDate(), shop, cause ?? [], total, _status].flat().join(" "),
      ),
    adjustments: async (app = project.app) =>
      (await app.adjustments("daily")).rows.map(
        ({ before, after, change, cause }) =>
          `${(after ?? before).shop} ${change} ${before?.total} ${after?.total} by ${cause}`,
      ),
  };
}
