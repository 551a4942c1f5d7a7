import { readFileSync } from "node:fs";
import { effect } from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import { Folder } from "../app/command.ts";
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
    ]),
  );
  const rules = readFileSync(new URL("../../infra/alerts.yaml", import.meta.url), "utf8");
  expect(rules.match(/continuum_\w+/g).filter((name) => !lines.some((line) => line.startsWith(name)))).toEqual([]);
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
