import { setTimeout } from "node:timers/promises";
import { kafkaSink, postgresSink } from "continuum-pipeline";
import { expect, test } from "vitest";
import { testLog } from "../../connectors/kafka/broker.ts";
import { freshDatabase, freshName, kafkaBrokers } from "../../services.ts";
import { type Bill, billing, bills, usage, used } from "../engine/sinks/bills.ts";
import { changesIn, latestOf, select } from "../engine/sinks/readers.ts";
import { testProject } from "../project.ts";
import { setLimits } from "../set-limits.ts";

const texts = (rows: readonly object[]) => (rows as Bill[]).map(({ customer, cents }) => `${customer} ${cents}`).sort();

test("a table and a topic change over whole, and back, beside a live run that has only the old job", async () => {
  // An ordinary fill would take several deliveries.
  setLimits({ deliveryRowsMax: 2, bulkRowsMax: 2, takeoverStepWaitMs: 200 });
  const [url, topic, log] = [await freshDatabase(), freshName(), await testLog()];
  const { calls, sink } = billing();
  const sinks = [postgresSink<Bill>({ url, table: "bills" }), kafkaSink<Bill>({ topic, brokers: kafkaBrokers }), sink];
  const freshness = [{ every: "0ms" }];
  const old = bills({ sinks, freshness });
  const next = bills({ sinks, freshness, replaces: "bills" }, { name: "v2", factor: 100, above: 100 });
  const project = await testProject({ jobs: [old] });
  const history = [2, 3, 4, 5, 6].map((n) => used(`h${n}`, n, -n));
  await project.app.append(usage, [used("small", 1, -1), ...history]);
  await project.run();
  const both = await project.another({ jobs: [old, next] });
  await both.run({ once: true });

  const eventually = <T>(read: () => T) => expect.poll(read, { timeout: 30_000 });
  const expectSinksToEqual = async (name: string) => {
    const read = async () => [
      texts(await select(url, "TABLE bills")),
      texts(Object.values(latestOf(await changesIn(log, topic)))),
    ];
    await eventually(read).toEqual(Array(2).fill(texts(await both.query(name))));
  };

  // A column that can't hold the new job's values is found before anything moves.
  await select(url, "ALTER TABLE bills ALTER cents TYPE text");
  await expect(both.takeover(next, { from: old, force: true })).rejects.toThrow(
    /"cents" .* is text.*Nothing was changed/,
  );
  await select(url, "ALTER TABLE bills ALTER cents TYPE bigint USING cents::bigint");

  const firstCalls = () => calls.filter((call) => !call.includes("after")).map((call) => call.split(" ")[0]);
  let isBusy = true;
  let sent = 0;
  const seen = new Set<string>();
  const watch = async () => {
    while (isBusy) seen.add(texts(await select(url, "SELECT * FROM bills WHERE customer !~ '^live'")).join());
  };
  const produce = async () => {
    for (; isBusy; await setTimeout(20)) await project.app.append(usage, [used(`live${sent++}`, 2, 0)]);
  };
  const whileBusy = async (work: () => Promise<unknown>) => {
    isBusy = true;
    const busy = Promise.all([watch(), produce()]);
    await work().finally(() => {
      isBusy = false;
      return busy;
    });
    await eventually(() => firstCalls().length).toBeGreaterThanOrEqual(6 + sent);
  };
  const command = await project.another({ jobs: [old, next] });
  const feeds = (cents: number) => eventually(() => calls.at(-1)).toMatch(new RegExp(`^live\\d+ ${cents}$`));

  await project.live(async () => {
    await eventually(async () => (await both.status()).jobs[0]?.owner).not.toBeNull();
    await project.live(async () => {
      await eventually(async () => (await both.status()).jobs[1]?.owner).not.toBeNull();
      await whileBusy(async () => {
        await feeds(2);
        await command.takeover(next, { from: old });
        await feeds(200);
      });
      await expectSinksToEqual("v2");
      await whileBusy(async () => {
        await command.takeover(old, { from: next });
        await feeds(2);
      });
      await expectSinksToEqual("bills");
    }, both);
  });

  expect([...seen].sort()).toEqual(["h2 2,h3 3,h4 4,h5 5,h6 6,small 1", "h2 200,h3 300,h4 400,h5 500,h6 600"]);
  const tombstones = (await changesIn(log, topic)).filter(([, row]) => row === null);
  expect(tombstones).toEqual([[expect.stringContaining("small"), null]]);
  // No call is missed. A record that the old job had taken in just before the new one comes again, as a correction.
  const customers = [
    ...history.map(({ customer }) => customer),
    "small",
    ...Array.from({ length: sent }, (_, n) => `live${n}`),
  ];
  expect(firstCalls().sort()).toEqual(customers.sort());
  expect(calls.filter((call) => call.includes("after") && !call.startsWith("live"))).toEqual([]);
  expect(project.warnings).toContainEqual(expect.stringContaining('Job "v2" has taken over sink "postgres:bills"'));
});
