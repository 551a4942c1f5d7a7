import { type Continuum, job, stream, t, table } from "continuum-pipeline";
import type { Project } from "../../project.ts";

export const at = (time: string): Date => new Date(`2026-03-01T${time}Z`);

const columns = { sku: t.string(), cents: t.int(), gone: t.boolean().nullable(), at: t.timestamp() };

export function shop({ prices: priceOptions = {}, orders: orderOptions = {} } = {}) {
  const prices = table("prices", {
    columns,
    key: "sku",
    time: "at",
    lateness: "0s",
    deleted: (price) => price.gone,
    ...priceOptions,
  });
  const orders = stream("orders", {
    columns: { sku: t.string().nullable(), at: t.timestamp() },
    time: "at",
    lateness: "0s",
    ...orderOptions,
  });
  const priced = job(
    "priced",
    orders
      .join("price", prices, { on: { sku: "sku" }, type: "left" })
      .select((order) => ({ cents: order.price.cents })),
    { freshness: [{ every: "0ms" }] },
  );
  return { prices, orders, priced };
}

export const price = (sku: string, cents: number, time: string) => ({ sku, cents, at: at(time) });
export const order = (sku: string | null, time: string) => ({ sku, at: at(time) });

export function tombstone(project: Project, key: string | undefined, time: string, topic = "prices"): Promise<void> {
  return project.log.append(topic, [[{ key, value: null, loggedAt: at(time).getTime() }]]);
}

export async function centsOf(app: Continuum, name = "priced", options = {}): Promise<unknown[]> {
  return (await app.query(name, options)).map(({ cents }) => cents);
}
