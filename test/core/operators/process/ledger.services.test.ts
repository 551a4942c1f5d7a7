import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { open } from "continuum-pipeline";
import fc from "fast-check";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { bundle } from "../../../bundle.ts";
import { testLog } from "../../../connectors/kafka/broker.ts";
import { scaledTimeoutMs, seeded } from "../../../laws/seeds.ts";
import { freshDatabase, freshName, freshTopic, kafkaBrokers } from "../../../services.ts";
import { changesIn, latestOf, select } from "../../engine/sinks/readers.ts";
import { ledgerConfig, opening } from "./ledger-config.ts";

const { seed, numRuns: kills } = seeded(20_260_301, 50);
const draws = fc.sample(fc.noBias(fc.nat(9999)), { seed, numRuns: 20_000 });

function transfer(n: number) {
  const draw = (at: number): number => draws[(3 * n + at) % draws.length] ?? 0;
  const from = draw(0) % 8;
  const to = (from + 1 + (draw(1) % 7)) % 8;
  return {
    id: `t${n}`,
    from: `a${from}`,
    to: `a${to}`,
    cents: 1 + (draw(2) % 700),
    at: new Date(Date.UTC(2026, 2, 1) + n),
  };
}

function balancesAfter(count: number): Record<string, number> {
  const balances: Record<string, number> = {};
  for (const { from, to, cents } of Array.from({ length: count }, (_, n) => transfer(n))) {
    if ((balances[from] ?? opening) < cents) continue;
    balances[from] = (balances[from] ?? opening) - cents;
    balances[to] = (balances[to] ?? opening) + cents;
  }
  return balances;
}

test(`a ledger killed at ${kills} random moments ends as a clean run does`, {
  timeout: scaledTimeoutMs(600_000),
}, async () => {
  const [url, input, log] = await Promise.all([freshDatabase(), freshTopic(), testLog()]);
  const [killed = "", clean = ""] = ["killed", "clean"].map((name) => freshName(name).replace("-", "_"));
  const root = mkdtempSync(join(tmpdir(), "continuum-"));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const script = await bundle(new URL("ledger-run.ts", import.meta.url), root);
  const start = () => {
    const child = fork(script, [root, kafkaBrokers.join(), url, input, killed], { execArgv: [] });
    onTestFinished(() => void child.kill("SIGKILL"));
    return { child, exited: once(child, "exit") };
  };
  const watcher = new pg.Client(url);
  await watcher.connect();
  onTestFinished(() => watcher.end());
  const rowsInTable = (): Promise<number> =>
    watcher.query(`SELECT count(*)::int AS n FROM ${killed}`).then(
      ({ rows }) => rows[0].n,
      () => 0,
    );

  // Transfers come in time order, each batch with a retry of its first, so no row is ever revised.
  let sent = 0;
  const feed = async (): Promise<void> => {
    const batch = [0, 1, 2, 0].map((at) => ({ value: JSON.stringify(transfer(sent + at)) }));
    await log.append(input, [batch]);
    sent += 3;
    await setTimeout(60);
  };

  let next = start();
  for (let kill = 0; kill < kills; kill++) {
    const { child, exited } = next;
    const before = await rowsInTable();
    child.send("run");
    if (kill + 1 < kills) next = start();
    // Four times in five it has already delivered, and has more in hand. The fifth time it is still recovering.
    while (kill % 5 !== 4 && child.exitCode === null && (await rowsInTable()) === before) await feed();
    const moment = setTimeout((draws.at(-1 - kill) ?? 0) % 400).then(() => child.kill("SIGKILL"));
    while (!child.killed && child.exitCode === null) await feed();
    await moment;
    expect(await exited).toEqual([null, "SIGKILL"]);
    if (kill % 10 === 7) rmSync(join(root, killed, "cache"), { recursive: true, force: true });
  }

  const finish = async (name: string) => {
    const app = await open(ledgerConfig(kafkaBrokers, url, input, name), { root });
    onTestFinished(() => app.close());
    await app.advance("transfers", "2026-03-02T00:00:00Z");
    await app.run({ once: true });
    // A record's status is that of the moment when it was written.
    const changes = (await changesIn(log, name)).map(([key, row]): [string, typeof row] => [
      key,
      row && { ...row, _status: null },
    ]);
    return {
      balances: (await app.state("ledger")).entries,
      rows: await app.query("ledger"),
      rejects: await app.rejects("ledger", { limit: sent }),
      table: await select(url, `SELECT * FROM ${name} ORDER BY _id`),
      topic: latestOf(changes),
      records: changes.length,
    };
  };
  const expected = await finish(clean);
  expect(expected.balances).toEqual(balancesAfter(sent));
  expect(expected.rejects.total).toBeGreaterThan(0);
  for (const size of [expected.rows.length, expected.table.length, expected.records])
    expect(size).toBe(2 * (sent - expected.rejects.total));
  expect(await finish(killed)).toEqual(expected);
});
