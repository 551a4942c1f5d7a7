import { type Continuum, effect, type JobOptions, job, stream, sum, t, tumbling } from "continuum-pipeline";

export const usage = stream("usage", {
  columns: { customer: t.string(), cents: t.int(), at: t.timestamp() },
  time: "at",
  lateness: "0s",
});

/** A test project's clock starts at hour 0. */
export const hour = (n: number) => new Date(Date.parse("2026-06-01T00:00:00Z") + n * 3_600_000);
export const used = (customer: string, cents: number, at = -5) => ({ customer, cents, at: hour(at) });

export async function send(app: Continuum, ...records: ReturnType<typeof used>[]) {
  await app.append(usage, records);
  await app.run({ once: true });
}

export interface Bill {
  customer: string;
  cents: number;
}

/** Each customer's total for each hour. A total of `above` or less has no row, so a refund can take one away. */
export function bills(options: JobOptions<Bill>, { name = "bills", above = 0, factor = 1 } = {}) {
  const totals = usage
    .window(tumbling("1h"))
    .groupBy("customer")
    .aggregate((row) => ({ cents: sum(row.cents.mul(factor)) }));
  return job(
    name,
    totals.where((bill) => bill.cents.gt(above)),
    options,
  );
}

type Options = Parameters<typeof effect<Bill>>[1];

/** An effect that writes down its calls, as "ann 5", "ann 7 after 5" and "ann 7 withdrawn". `during` runs in each. */
export function billing(options: Options & { withdraws?: boolean } = {}) {
  const { withdraws = true, ...rest } = options;
  const log = { calls: [] as string[], keys: [] as string[], during: (_call: string): unknown => undefined };
  const note = (call: string, key: string) => {
    log.calls.push(call);
    log.keys.push(key);
    return log.during(call);
  };
  const onWithdraw: Options["onWithdraw"] = (bill, { idempotencyKey }) =>
    note(`${bill.customer} ${bill.cents} withdrawn`, idempotencyKey);
  const sink = effect<Bill>("bill", { ...rest, ...(withdraws && { onWithdraw }) }, (bill, context) =>
    note(
      `${bill.customer} ${bill.cents}${context.previous ? ` after ${context.previous.cents}` : ""}`,
      context.idempotencyKey,
    ),
  );
  return Object.assign(log, { sink });
}
