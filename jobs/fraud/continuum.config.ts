import { defineConfig, job, stream, t } from "continuum-pipeline";

export const charges = stream("charges", {
  columns: { chargeId: t.string(), card: t.string(), country: t.string(), cents: t.int(), at: t.timestamp() },
  time: "at",
});

/** Limits rarely change, so their time moves with the clock rather than waiting for the next change. */
export const limits = stream("limits", {
  columns: { card: t.string(), dailyCents: t.int(), since: t.timestamp() },
  time: "since",
  progress: "clock",
});

const hourMs = 3_600_000;
const defaultDailyCents = 100_000;

/** Each charge is judged by the limit of its own time, so a re-run of March uses March's limits. */
export const alerts = job(
  "alerts",
  charges
    .distinct({ by: "chargeId", within: "1h" })
    .join("limit", limits, { on: { card: "card" }, within: { before: "forever" }, type: "left", pick: "latest" })
    .process("rules", {
      key: "card",
      columns: { chargeId: t.string(), card: t.string(), rule: t.string() },
      onEvent({ chargeId, card, country, cents, at, limit }, state, emit) {
        const history = state.get<{ at: Date; cents: number; country: string }[]>("lastDay") ?? [];
        const lastDay = history.filter((charge) => at.getTime() - charge.at.getTime() < 24 * hourMs);
        state.set("lastDay", [...lastDay, { at, cents, country }]);

        const spent = lastDay.reduce((total, charge) => total + charge.cents, cents);
        if (spent > (limit?.dailyCents ?? defaultDailyCents)) emit({ chargeId, card, rule: "over the daily limit" });

        const previous = lastDay.at(-1);
        if (previous && previous.country !== country && at.getTime() - previous.at.getTime() < hourMs) {
          emit({ chargeId, card, rule: "two countries in an hour" });
        }
      },
    }),
);

export default defineConfig({ jobs: [alerts] });
