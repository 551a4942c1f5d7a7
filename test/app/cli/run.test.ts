import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Folder } from "./command.ts";
import { at, jsonLines, shopConfig } from "./shop.ts";

function folder(config: string): Folder {
  const orders = jsonLines([{ id: 1, shop: "north", amount: "1.00", at: at("09:00") }]);
  const made = new Folder({ "continuum.config.ts": config, "orders.jsonl": orders });
  onTestFinished(() => made.remove());
  return made;
}

test.each(["SIGINT", "SIGTERM"] as const)("a live run takes in what ingest adds, and exits 0 on %s", async (signal) => {
  const project = folder(shopConfig);
  const run = project.start("run");
  await run.untilLogged("Running");
  await project.text("ingest orders orders.jsonl");
  await expect.poll(() => project.json("query hourly"), { timeout: 60_000 }).toMatchObject({ rows: [{ orders: 1 }] });
  expect((await project.json("status")).jobs[0].owner).toContain(String(run.child.pid));

  run.child.kill(signal);
  const { status, stdout, stderr } = await run.ended;
  expect({ status, stdout }).toEqual({ status: 0, stdout: "" });
  const logs = stderr.trimEnd().split("\n");
  expect(logs.map((line) => JSON.parse(line)).at(-1)).toMatchObject({ level: 30, msg: "Stopped." });
  expect((await project.json("status")).jobs[0].owner).toBeNull();
});

test("a second signal ends a run that can't stop", async () => {
  const project = folder(`console.error("stuck");
    await new Promise(() => setInterval(() => {}, 1000));`);
  const run = project.start("run");
  await run.untilLogged("stuck");
  run.child.kill("SIGINT");
  await sleep(500);
  expect(run.child.exitCode ?? run.child.signalCode).toBeNull();
  run.child.kill("SIGINT");
  expect(await run.ended).toMatchObject({ signal: "SIGINT" });
});

test("going back to an earlier version takes --rollback", async () => {
  const project = folder(shopConfig);
  await project.text("run --once");
  project.write("continuum.config.ts", shopConfig.replace('tumbling("1h")', 'tumbling("2h")'));
  await project.text("run --once");
  project.write("continuum.config.ts", shopConfig);
  expect(await project.run("run --once")).toMatchObject({ status: 2, stderr: expect.stringContaining("rollback") });
  const { jobs } = await project.json("run --once --rollback");
  expect(jobs[0].currentVersion).toBe(jobs[0].version);
});
