import { type Flow, type JobOptions, job, stream, t } from "continuum-pipeline";

export const payments = stream("payments", {
  columns: { id: t.string(), account: t.string(), cents: t.int(), at: t.timestamp() },
  time: "at",
  lateness: "0s",
});

export const minute = (n: number): Date => new Date(Date.UTC(2026, 2, 1, 0, n));
export const pay = (account: string, cents: number, n: number) => ({
  id: `${account}${n}`,
  account,
  cents,
  at: minute(n),
});

type Balance = { id: string; balance: number };

/** A running balance for each account, which refuses an overdraft. `calls` gets the id of each call's record. */
export function balances(options: JobOptions<Balance> = {}, input: Flow<ReturnType<typeof pay>> = payments, fee = 0) {
  const calls: string[] = [];
  const flow = input.process("balance", {
    key: "account",
    columns: { id: t.string(), balance: t.int() },
    onEvent({ id, cents }, state, emit) {
      calls.push(id);
      const balance = (state.get<number>("balance") ?? 0) + cents - fee;
      state.set("balance", balance);
      emit({ id, balance });
      if (balance < 0) throw new Error("overdrawn");
    },
  });
  return { calls, job: job("balances", flow, options) };
}
