import { calendar, count, defineConfig, job, stream, sum, t } from "continuum-pipeline";

export const clicks = stream("clicks", {
  columns: { userId: t.string(), campaign: t.string(), clickedAt: t.timestamp() },
  time: "clickedAt",
});

export const purchases = stream("purchases", {
  columns: { purchaseId: t.string(), userId: t.string(), cents: t.int(), boughtAt: t.timestamp() },
  time: "boughtAt",
});

/** Daily revenue by campaign. A purchase goes to the buyer's last click of the week before, or else is organic. */
export const attribution = job(
  "attribution",
  purchases
    // The checkout sends a purchase again when it gets no answer.
    .distinct({ by: "purchaseId", within: "1h" })
    .join("click", clicks, { on: { userId: "userId" }, within: { before: "7d" }, type: "left", pick: "latest" })
    .extend((purchase) => ({ campaign: purchase.click.campaign.orElse("organic") }))
    .window(calendar("day"))
    .groupBy("campaign")
    .aggregate((purchase) => ({ purchases: count(), cents: sum(purchase.cents) })),
);

export default defineConfig({ jobs: [attribution] });
