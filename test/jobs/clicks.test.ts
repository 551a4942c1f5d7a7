import { harness } from "continuum-pipeline/testing";
import { expect, onTestFinished, test } from "vitest";
import config, { attribution, clicks, purchases } from "../../jobs/clicks/continuum.config.ts";

test("a purchase counts once, for the last click of the week before, whenever that click arrives", async () => {
  const site = await harness(config);
  onTestFinished(() => site.close());
  const revenue = async () =>
    Object.fromEntries((await site.rows(attribution)).map((row) => [row.campaign, row.cents]));

  await site.send(clicks, [
    { userId: "u2", campaign: "winter", clickedAt: "2024-02-01T09:00Z" },
    { userId: "u1", campaign: "spring", clickedAt: "2024-03-05T09:00Z" },
  ]);
  await site.send(purchases, [
    { purchaseId: "p1", userId: "u1", cents: 500, boughtAt: "2024-03-08T12:00Z" },
    { purchaseId: "p1", userId: "u1", cents: 500, boughtAt: "2024-03-08T12:01Z" },
    { purchaseId: "p2", userId: "u2", cents: 70, boughtAt: "2024-03-08T13:00Z" },
  ]);
  expect(await revenue()).toEqual({ spring: 500, organic: 70 });

  await site.send(clicks, [{ userId: "u1", campaign: "mail", clickedAt: "2024-03-08T11:00Z" }]);
  expect(await revenue()).toEqual({ mail: 500, organic: 70 });
});
