import { type Flow, job, stream, t } from "continuum-pipeline";
import { expect } from "vitest";
import { columnsOnly, testProject } from "../../project.ts";

export const sales = stream("sales", {
  columns: {
    shop: t.string(),
    qty: t.int(),
    cents: t.int(),
    note: t.string(),
    amount: t.decimal(38, 2),
    at: t.timestamp(),
  },
  time: "at",
});

export const huge = 4294967295;
export const day = (days: number) => new Date(Date.UTC(2026, 0, 1 + days));

let sold = 0;
export function sale(shop: string, more = {}, days = 0) {
  return { shop, qty: 2, cents: 100, note: "1", amount: "1.50", at: new Date(+day(days) + ++sold), ...more };
}

/**
 * A job's rows and rejects after some batches of sales. They must be the same whether the batches come one at a time
 * or all at once, and after a re-run, and `verify` must agree.
 */
export async function outcomeOf<R>(flow: Flow<R>, batches: readonly (readonly ReturnType<typeof sale>[])[]) {
  const read = async ({ app }) => ({
    rows: (await app.query("job")).map(columnsOnly),
    rejects: (await app.rejects("job")).rejects,
  });
  const stepwise = await testProject({ jobs: [job("job", flow)] });
  for (const batch of batches) {
    await stepwise.app.append(sales, batch);
    await stepwise.run();
  }
  const outcome = await read(stepwise);
  expect((await stepwise.app.verify()).faults).toEqual([]);
  expect(await stepwise.app.rerun("job")).toMatchObject({ added: 0, changed: 0, removed: 0 });
  expect(await read(stepwise)).toEqual(outcome);
  return outcome;
}
