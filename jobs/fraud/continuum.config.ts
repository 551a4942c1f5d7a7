import { count, defineConfig, job, or, previous, stream, sum, t } from "continuum-pipeline";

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

const defaultDailyCents = 100_000;

/** Each charge is judged by the limit of its own time, so a re-run of March uses March's limits. */
export const alerts = job(
  "alerts",
  charges
    .distinct({ by: "chargeId", within: "1h" })
    .join("limit", limits, { on: { card: "card" }, within: { before: "forever" }, type: "left", pick: "latest" })
    .over({ by: "card", within: "10m" }, () => ({ inTenMinutes: count() }))
    .over({ by: "card", within: "1h" }, (charge) => ({ lastCountry: previous(charge.country) }))
    .over({ by: "card", within: "24h" }, (charge) => ({ spent: sum(charge.cents) }))
    .select((charge) => ({
      chargeId: charge.chargeId,
      card: charge.card,
      isOverLimit: charge.spent.gt(charge.limit.dailyCents.orElse(defaultDailyCents)),
      hasMoved: charge.lastCountry.ne(charge.country),
      isRapid: charge.inTenMinutes.gt(5),
    }))
    // Only the few suspect charges go on to plain TypeScript, which raises an alert for each rule that they break.
    .where((charge) => or(charge.isOverLimit, charge.hasMoved, charge.isRapid))
    .flatMap({ chargeId: t.string(), card: t.string(), rule: t.string() }, function* ({ chargeId, card, ...charge }) {
      if (charge.isOverLimit) yield { chargeId, card, rule: "over the daily limit" };
      if (charge.hasMoved) yield { chargeId, card, rule: "two countries in an hour" };
      if (charge.isRapid) yield { chargeId, card, rule: "more than five in ten minutes" };
    }),
);

export default defineConfig({ jobs: [alerts] });
