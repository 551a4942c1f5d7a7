import { count, job, stream, sum, t } from "continuum-pipeline";
import { expect } from "vitest";
import { second } from "../../counting.ts";
import { columnsOnly, type Project } from "../../project.ts";

export const columns = {
  at: t.timestamp(),
  region: t.string().nullable(),
  n: t.int().nullable(),
  big: t.bigint().nullable(),
  wide: t.decimal(38, 2).nullable(),
  price: t.decimal(9, 2).nullable(),
  share: t.float().nullable(),
};

export function ordersIn(name: string, keep?: "20s") {
  return stream(name, { columns, time: "at", lateness: "0s", archive: { segmentAge: "0s", ...(keep && { keep }) } });
}

export const orders = ordersIn("orders", "20s");
export type Orders = typeof orders;

export const totalsOf = (flow: Orders) =>
  flow.groupBy("region").aggregate((row) => ({ orders: count(), n: sum(row.n) }));
export const totals = job("totals", totalsOf(orders));

/** An order at a second. Its other values follow from that, unless they are given. */
export function order(at: number, values: object = {}): object {
  const usual = { region: ["east", "west", null][at % 3], n: at, big: `${2n ** 53n + BigInt(at)}`, wide: `${at}.05` };
  return { at: second(at), ...usual, price: at % 4 === 0 ? null : `-0.${at % 10}1`, share: at / 8, ...values };
}

export async function send(project: Project, rows: readonly (number | object)[], topics = ["orders"]): Promise<void> {
  const messages = rows.map((row) => ({
    partition: 0,
    value: JSON.stringify(typeof row === "number" ? order(row) : row),
  }));
  for (const topic of topics) await project.log.append(topic, [messages]);
}

export async function sendAndRun(
  project: Project,
  ...rounds: readonly (readonly (number | object)[])[]
): Promise<void> {
  for (const rows of rounds) {
    await send(project, rows);
    await project.run();
  }
}

/** Rows of `totalsOf` in short, such as "east 2 9 provisional". */
export function brief(rows: readonly Record<string, unknown>[]): string[] {
  return rows.map((row) => `${row.region} ${row.orders} ${row.n} ${row._status}`).sort();
}

export async function countExpired({ app }: Project, name = "orders"): Promise<number> {
  return (await app.catalog(name)).expired?.rows ?? 0;
}

/** Holds a job over expiring records to its twin, whose name ends in "-kept" and whose stream keeps them all. */
export async function expectSameAsKept({ app }: Project, name: string): Promise<void> {
  const resultsOf = async (each: string) => ({
    rows: (await app.query(each))
      .sort((a, b) => String(a.region).localeCompare(String(b.region)))
      .map((row) => ({ ...columnsOnly(row), status: row._status })),
    rejects: (await app.rejects(each)).rejects
      .map((reject) => `${"time" in reject && reject.time} ${reject.reason}`)
      .sort(),
  });
  const expected = await resultsOf(`${name}-kept`);
  expect(expected.rows.length + expected.rejects.length).toBeGreaterThan(0);
  expect(await resultsOf(name), name).toEqual(expected);
}
