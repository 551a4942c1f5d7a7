import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { count, job, open, stream, sum, t, tumbling } from "continuum-pipeline";
import { onTestFinished } from "vitest";
import { SettableClock } from "../../core/project.ts";

export const orders = stream("orders", {
  columns: { id: t.string(), region: t.string(), cents: t.int(), at: t.timestamp() },
  time: "at",
  lateness: "0s",
});
export const payments = stream("payments", {
  columns: { orderId: t.string(), at: t.timestamp() },
  time: "at",
  lateness: "0s",
});

export const hour = (count: number): Date => new Date(Date.UTC(2026, 4, 1, count));
export const order = (n: number, region = "north") => ({ id: `o${n}`, region, cents: 100 * n, at: hour(n) });

/** `factor` stands for a change of code. */
export function shopJobs({ factor = 1, sinks = [] } = {}) {
  const sales = orders
    .window(tumbling("1h"))
    .groupBy("region")
    .aggregate((each) => ({ orders: count(), cents: sum(each.cents.mul(factor)) }));
  const paid = orders.join("payment", payments, { on: { id: "orderId" }, within: { after: "2h" }, type: "left" });
  return [job("sales", sales, { sinks, freshness: [{ every: "100ms" }] }), job("paid", paid)];
}

/** Ten hourly orders, of which the even ones before the eighth are paid, served on a free port. */
export async function servedShop(config = {}, host?: string) {
  const root = mkdtempSync(join(tmpdir(), "continuum-"));
  const clock = new SettableClock();
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const opened = [];
  const another = async (changes = {}) => {
    opened.push(await open({ jobs: shopJobs(), ...config, ...changes }, { root, clock, logger }));
    return opened.at(-1);
  };
  onTestFinished(async () => {
    for (const each of opened) await each.close();
    rmSync(root, { recursive: true, force: true });
  });
  const app = await another();
  await app.append(
    orders,
    Array.from({ length: 10 }, (_, n) => order(n)),
  );
  await app.append(
    payments,
    [0, 2, 4, 6].map((n) => ({ orderId: `o${n}`, at: hour(n) })),
  );
  await app.run({ once: true });
  const { url } = await app.serve({ port: 0, host });
  const ask = (path: string, body?: unknown, headers = {}) =>
    fetch(url + path, {
      headers: { ...(body && { "content-type": "application/json" }), ...headers },
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
  return { app, url, root, clock, another, ask, json: async (...request) => (await ask(...request)).json() };
}

/** The data of each server-sent event, as it comes. */
export async function* eventsOf(response: Response) {
  let text = "";
  for await (const chunk of response.body.pipeThrough(new TextDecoderStream())) {
    const events = (text + chunk).split("\n\n");
    text = events.pop();
    for (const event of events) if (event.startsWith("data: ")) yield JSON.parse(event.slice(6));
  }
}
