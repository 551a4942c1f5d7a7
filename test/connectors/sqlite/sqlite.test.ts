import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { sqlite } from "../../../connectors/sqlite/sqlite.ts";
import { SqliteFile } from "../../../connectors/sqlite/sqlite-file.ts";
import { catalogContract, entry, listenTo, write } from "../catalog-contract.ts";
import { childScript } from "../child-script.ts";
import { scratchContexts } from "../scratch-context.ts";
import { runSql } from "./run-sql.ts";

const newContext = scratchContexts();

catalogContract("SQLite", () => {
  const context = newContext();
  return () => sqlite().connect(context);
});

test("stamps follow the project's clock, and rise even when it falls", async () => {
  let now = 5;
  const context = newContext();
  const database = await sqlite().connect({ ...context, clock: { ...context.clock, now: () => now } });
  expect(await write(database, entry("a", "1"))).toBe(5000);
  now = 2;
  expect(await write(database, entry("a", "1"))).toBe(5001);
  await database.close();
});

test("processes that race to create the catalog lose no update", async () => {
  const context = newContext();
  const writers = [1, 2, 3, 4].map(() => childScript(new URL("count-up.ts", import.meta.url), context.directory));
  await Promise.all(writers.map(({ child }) => once(child, "message")));
  for (const { child } of writers) child.send("go");
  expect(await Promise.all(writers.map(({ exited }) => exited))).toEqual([0, 0, 0, 0]);
  const database = await sqlite().connect(context);
  expect((await database.changesSince(0)).entries).toEqual([entry("n", "200")]);
  await database.close();
});

test("waiting for a lock blocks neither timers nor reads", async () => {
  const context = newContext();
  const database = await sqlite().connect(context);
  const holder = new DatabaseSync(join(context.directory, "catalog.sqlite"));
  holder.exec("BEGIN IMMEDIATE");
  const writing = write(database, entry("a", "1"));
  await setTimeout(30);
  expect((await database.changesSince(0)).stamp).toBe(0);
  holder.close();
  expect(await writing).toBeGreaterThan(0);
  await database.close();
});

test("a newer format, another program's database and a file of text are each refused", async () => {
  const context = newContext();
  const connect = (path: string) => sqlite({ path }).connect(context);
  await (await connect("newer")).close();
  runSql(join(context.root, "newer"), "PRAGMA user_version = 2");
  runSql(join(context.root, "other"), "CREATE TABLE t (a)");
  writeFileSync(join(context.root, "text"), "not a database\n".repeat(100));
  await expect(connect("newer")).rejects.toMatchObject({ kind: "invalid", remedy: "Upgrade Continuum." });
  await expect(connect("other")).rejects.toMatchObject({ kind: "invalid" });
  await expect(connect("text")).rejects.toMatchObject({ kind: "damaged" });
  await expect(connect("text/below")).rejects.toMatchObject({ kind: "invalid" });
});

test("a database with no room is unavailable, and works again afterwards", async () => {
  const layout = { applicationId: 1, version: 1, tables: "CREATE TABLE t (a)" };
  const file = await SqliteFile.open(join(newContext().root, "small"), "a small file", layout);
  file.sql("PRAGMA max_page_count = 10").get();
  const insert = (bytes: number) => file.write(() => file.sql("INSERT INTO t VALUES (?)").run(Buffer.alloc(bytes)));
  await expect(insert(1_000_000)).rejects.toMatchObject({
    kind: "unavailable",
    message: expect.stringMatching(/a small file: its disk is full .* Make room/),
  });
  expect((await insert(10)).lastInsertRowid).toBe(1);
  file.close();
});

test("closing lets go of the file at once, and leaves every commit in it", async () => {
  const context = newContext();
  const database = await sqlite().connect(context);
  await write(database, entry("a", "1"));
  await database.close();
  expect(readdirSync(context.directory)).toEqual(["catalog.sqlite"]);
});

test("a writer rings a bell that a listener makes later", async () => {
  const context = newContext();
  const [writer, reader] = [await sqlite().connect(context), await sqlite().connect(context)];
  await write(writer, entry("a", "1"));
  listenTo(reader);
  await write(writer, entry("a", "2"));
  expect(readFileSync(join(context.directory, "catalog.sqlite-bell"))).toHaveLength(1);
  await Promise.all([writer.close(), reader.close()]);
});

test("where no bell can be made, commits work, and a listener is told of them without claiming to listen", async () => {
  const context = newContext();
  mkdirSync(context.directory);
  symlinkSync(join(context.root, "missing", "bell"), join(context.directory, "catalog.sqlite-bell"));
  const [writer, reader] = [await sqlite().connect(context), await sqlite().connect(context)];
  const heard = listenTo(reader);
  await expect.poll(() => heard.commits).toBe(1);
  await write(writer, entry("a", "1"));
  await expect.poll(() => heard, { timeout: 20_000 }).toEqual({ commits: 2, states: [] });
  await Promise.all([writer.close(), reader.close()]);
});
