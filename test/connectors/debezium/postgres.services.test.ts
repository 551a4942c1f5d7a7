import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { open } from "continuum-pipeline";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { installDebezium } from "../../../infra/debezium/install-debezium.ts";
import { Folder } from "../../app/cli/command.ts";
import { seeded } from "../../laws/seeds.ts";
import { freshName, freshTopic, kafkaBrokers } from "../../services.ts";
import { testLog, valuesIn } from "../kafka/broker.ts";
import { createAccounts, insert, selectRows, selectTotals, write } from "./accounts.ts";
import { accountsConfig } from "./accounts-config.ts";
import { placeholder } from "./messages.ts";
import { sourceDatabase, startDebezium } from "./real-debezium.ts";

/** Each table's topic has this many partitions. A truncate is written to only one of them. */
const partitions = { schemas: 1, plain: 3 };
const tables = Object.keys(partitions);

const toJson = (row: object): string =>
  JSON.stringify(row, (_, value) => (typeof value === "bigint" ? `${value}` : value));

/** Each line is a row in JSON, and they may be in any order. */
function expectRows(lines: readonly string[], expected: readonly object[], name: string): void {
  const rows = lines.map((line) => JSON.parse(line)).sort((a, b) => a.id - b.id || a.region.localeCompare(b.region));
  expect(expected).not.toEqual([]);
  expect(rows, name).toMatchObject(expected);
}

function projectFolder(topic: string): Folder {
  const source = join(import.meta.dirname, "accounts-config.ts");
  const folder = new Folder({
    "continuum.config.ts": `import { accountsConfig } from ${JSON.stringify(source)};
      export default accountsConfig(${JSON.stringify(kafkaBrokers)}, "${topic}");`,
  });
  onTestFinished(() => folder.remove());
  return folder;
}

test("a table equals its database after a snapshot, random writes and a kill", { timeout: 300_000 }, async () => {
  const prefix = freshName();
  const topic = `${prefix}.public.accounts`;
  const [database] = await Promise.all([
    sourceDatabase(),
    installDebezium(),
    ...Object.entries(partitions).map(([name, partitions]) => freshTopic({ name: `${topic}.${name}`, partitions })),
  ]);
  let seed = 0;
  const play = async (writes: typeof write, count: number): Promise<void> => {
    for (const query of fc.sample(writes, { ...seeded(++seed, count), unbiased: true })) await database.query(query);
  };
  await database.query(createAccounts);
  await play(insert, 30);

  const checkDebezium = await startDebezium(prefix);
  const folder = projectFolder(topic);
  const first = folder.start("run");
  await first.untilLogged("Running until");
  const app = await open(accountsConfig(kafkaBrokers, topic), { root: folder.path });
  onTestFinished(() => app.close());
  const untilSame = async (name: string, sql: string): Promise<void> => {
    const { rows } = await database.query(sql);
    const check = async () => expectRows((await app.query(name)).map(toJson), rows, name);
    await vi.waitFor(check, { timeout: 60_000, interval: 200 }).finally(checkDebezium);
  };
  const untilAllSame = async (): Promise<void> => {
    for (const name of tables) await untilSame(`${name}-totals`, selectTotals);
    for (const name of tables) await untilSame(name, selectRows);
  };
  await untilAllSame();

  await play(write, 100);
  await untilAllSame();

  await play(write, 100);
  await setTimeout(100);
  first.child.kill("SIGKILL");
  await play(write, 100);
  expect(await first.ended).toMatchObject({ signal: "SIGKILL" });
  folder.start("run");
  await untilAllSame();

  // Only their times order a truncate and the writes in other partitions, so they must not share a millisecond.
  await setTimeout(2);
  await database.query("TRUNCATE accounts");
  await setTimeout(2);
  await play(write, 60);
  // A new key has no earlier row to take an unchanged value from, so the database has to log the old row.
  await database.query("ALTER TABLE accounts REPLICA IDENTITY FULL");
  await database.query("UPDATE accounts SET id = id + 100 WHERE id % 2 = 0");
  await untilAllSame();

  const printed = await folder.text("query plain --format jsonl");
  expectRows(printed.trim().split("\n"), (await database.query(selectRows)).rows, "the command's rows");
  expect((await app.status()).streams).toMatchObject(tables.map(() => ({ rejected: 0 })));
  const sent = (await valuesIn(await testLog(), `${topic}.plain`)).join();
  const wanted = [placeholder, ...["r", "c", "u", "d", "t"].map((op) => `"op":"${op}"`)];
  expect(wanted.filter((part) => !sent.includes(part))).toEqual([]);
});
