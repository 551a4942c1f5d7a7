import { readFileSync } from "node:fs";
import { effect } from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { choosySink } from "../../core/engine/sinks/choosy-sink.ts";
import { Folder } from "../cli/command.ts";
import { hour, order, orders, servedShop, shopJobs } from "./shop.ts";

const patiently = (probe) => expect.poll(probe, { timeout: 30_000 });

test("health fails while work is stuck, and says which", async () => {
  let isDown = false;
  const sinks = [
    effect("mail", {}, async () => (isDown ? Promise.reject(new Error("No route to the mail server")) : undefined)),
  ];
  const { app, ask, json, clock } = await servedShop({ jobs: shopJobs({ sinks }) });
  await app.append(orders, [order(10)]);
  await app.advance(orders, hour(9));
  expect((await ask("/healthz")).status).toBe(200);
  clock.skip(121_000);
  expect((await ask("/healthz")).status).toBe(503);
  expect((await json("/healthz")).problems).toEqual([
    expect.stringMatching(/none of the backlog of "orders" has been read/),
  ]);

  isDown = true;
  void app.run();
  await patiently(async () => (await app.status()).jobs[0].sinks[0].failure).toMatch(/No route/);
  await patiently(() => json("/healthz")).toEqual({ ok: true, problems: [] });
  await patiently(async () => {
    clock.skip(5000);
    return (await json("/healthz")).problems.join();
  }).toMatch(/feeding sink "mail" of job "sales" has failed.*No route/);
  isDown = false;
  await patiently(async () => (await ask("/healthz")).status).toBe(200);
});

test("the metrics have what the example alerts use", async () => {
  const { app, ask } = await servedShop({ jobs: shopJobs({ sinks: [effect("mail", {}, async () => {})] }) });
  await app.append(orders, [order(10)]);
  await app.run({ once: true });
  await app.append(orders, [order(11), order(12)]);
  await app.advance(orders, hour(10));
  const lines = (await (await ask("/metrics")).text()).split("\n");
  expect(lines).toEqual(
    expect.arrayContaining([
      'continuum_stream_backlog_offsets{stream="orders"} 2',
      'continuum_stream_records_total{stream="orders",outcome="accepted"} 11',
      `continuum_stream_frontier_timestamp_seconds{stream="orders"} ${hour(10) / 1000}`,
      'continuum_job_status_ranges{job_name="sales",status="partial"} 1',
      'continuum_job_lag_seconds{job_name="sales"} 0',
      'continuum_join_pending_records{job_name="paid",join="payment",side="left",reason="stalled"} 2',
      'continuum_refresh_duration_seconds_count{job_name="sales"} 1',
      'continuum_sink_pending_rows{job_name="sales",sink="mail"} 0',
      'continuum_job_failing_seconds{job_name="sales"} 0',
    ]),
  );
  const rules = readFileSync(new URL("../../../infra/alerts.yaml", import.meta.url), "utf8");
  expect(rules.match(/continuum_\w+/g).filter((name) => !lines.some((line) => line.startsWith(name)))).toEqual([]);
});

test("the read lag is zero for a quiet stream, and is the wait of the oldest unread offset", async () => {
  const { app, ask, clock } = await servedShop();
  const metric = async (name) =>
    Number(new RegExp(`^continuum_${name}.stream="orders". (.*)`, "m").exec(await (await ask("/metrics")).text())[1]);
  clock.skip(7_200_000);
  expect(await metric("stream_lag_seconds")).toBeGreaterThan(7200);
  expect(await metric("stream_read_lag_seconds")).toBe(0);

  await app.append(orders, [order(10)], { partition: 0 });
  await app.advance(orders, hour(9));
  clock.skip(600_000);
  expect(Math.floor((await metric("stream_read_lag_seconds")) / 600)).toBe(1);
  // So many more checkpoints make the catalog merge the oldest hole into newer ones.
  for (let more = 0; more <= limits.unreadHolesMax; more++) {
    await app.append(orders, [order(10)], { partition: 0 });
    await app.advance(orders, hour(9));
  }
  expect(await metric("stream_read_lag_seconds")).toBeGreaterThan(600);
  await app.run({ once: true });
  expect(await metric("stream_read_lag_seconds")).toBe(0);
});

test("the rows that a sink has refused are in the metrics, the status and the job's rejects", async () => {
  const { sink } = choosySink((change) => change.kind === "upsert" && change.row.cents === 900);
  const { ask, json } = await servedShop({ jobs: shopJobs({ sinks: [sink] }) });
  expect(await (await ask("/metrics")).text()).toContain('sink_rejected_rows{job_name="sales",sink="choosy"} 1');
  expect((await json("/v1/status")).jobs[0].sinks).toMatchObject([{ rejected: 1 }]);
  expect(await json("/v1/jobs/sales/rejects")).toMatchObject({
    total: 1,
    rejects: [{ sink: "choosy", record: { cents: 900 } }],
  });
});

test("run --port serves, with structured logs, and tail follows it from a cursor", async () => {
  const folder = new Folder();
  onTestFinished(() => folder.remove());
  await folder.text("init");
  await folder.text("ingest orders orders.csv");
  const run = folder.start("run --port 0");
  const tail = folder.start("tail --limit 3 --cursor-file cursor");
  await run.untilLogged("Running until");
  const first = (await tail.ended).stdout;
  run.child.kill("SIGTERM");
  const { status, stderr } = await run.ended;
  expect(status).toBe(0);
  expect(
    stderr
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line)),
  ).toContainEqual(expect.objectContaining({ url: expect.stringMatching(/^http:..127.0.0.1:\d+$/) }));
  const rest = await folder.text("tail --once --cursor-file cursor");
  const offsetsIn = (text) =>
    text
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line))
      .map(({ partition, offset }) => `${partition}/${offset}`);
  expect(offsetsIn(first)).toHaveLength(3);
  expect([...offsetsIn(first), ...offsetsIn(rest)].sort()).toEqual(offsetsIn(await folder.text("tail --once")).sort());
});
