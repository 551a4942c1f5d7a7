import { harness } from "continuum-pipeline/testing";
import { expect, onTestFinished, test } from "vitest";
import config, { alerts, charges, limits } from "../../jobs/fraud/continuum.config.ts";

const charge = (chargeId: string, at: string, cents: number, country = "FR") => {
  return { chargeId, card: "c1", country, cents, at: `2024-03-${at}Z` };
};

test("charges meet the limit of their own time, a retry counts once, and a late charge changes those after it", async () => {
  const bank = await harness(config);
  onTestFinished(() => bank.close());
  const raised = async () => (await bank.rows(alerts)).map(({ chargeId, rule }) => `${chargeId}: ${rule}`);

  await bank.send(limits, [
    { card: "c1", dailyCents: 1000, since: "2024-01-01" },
    { card: "c1", dailyCents: 5000, since: "2024-03-03" },
  ]);
  await bank.send(charges, [
    charge("a", "01T10:00", 600),
    charge("a", "01T10:01", 600),
    charge("b", "01T12:00", 600),
    charge("d", "04T12:00", 4000),
  ]);
  expect(await raised()).toEqual(["b: over the daily limit"]);

  await bank.send(charges, [charge("c", "04T11:30", 100, "BR")]);
  expect(await raised()).toEqual(["b: over the daily limit", "d: two countries in an hour"]);

  // The first of these is exactly ten minutes before the last, so it takes one more to make six.
  const rapid = ["00", "02", "04", "06", "08", "10"].map((minute) => charge(`r${minute}`, `06T09:${minute}`, 1));
  await bank.send(charges, rapid);
  expect(await raised()).toHaveLength(2);
  await bank.send(charges, [charge("r09", "06T09:09", 1)]);
  expect((await raised()).slice(2)).toEqual([
    "r09: more than five in ten minutes",
    "r10: more than five in ten minutes",
  ]);
  expect(await bank.rerun(alerts)).toMatchObject({ added: 0, changed: 0, removed: 0 });
});
