import { randomBytes } from "node:crypto";
import { type Continuum, type JobOptions, type JobReject, job, stream, sum, t, tumbling } from "continuum-pipeline";

export const sales = stream("sales", { columns: { shop: t.string(), n: t.int(), at: t.timestamp() }, time: "at" });
export const sale = (shop: string, n: number, at = "2026-03-01T00:10Z") => ({ shop, n, at });

/** Each shop's total by the hour. One that comes to zero is withdrawn. */
export function totals(options: JobOptions<{ shop: string; total: number }>) {
  const flow = sales
    .window(tumbling("1h"))
    .groupBy("shop")
    .aggregate((each) => ({ total: sum(each.n) }))
    .where((row) => row.total.gt(0));
  return job("totals", flow, { freshness: [{ every: "0ms" }], ...options });
}

export const incompressible = (length: number): string => randomBytes(length).toString("base64").slice(0, length);

export const byShop = (rows: Iterable<Record<string, unknown>>) =>
  Object.fromEntries([...rows].map(({ shop, total }) => [shop, Number(total)]));

export async function rejectsOf(app: Continuum): Promise<JobReject[]> {
  return (await app.rejects("totals")).rejects as JobReject[];
}

/** The totals of the rows that are set aside. */
export async function setAside(app: Continuum) {
  return byShop((await rejectsOf(app)).map(({ record }) => record as Record<string, unknown>));
}
