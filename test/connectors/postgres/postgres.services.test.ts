import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { setTimeout } from "node:timers/promises";
import { inspect } from "node:util";
import pg from "pg";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { postgres } from "../../../connectors/postgres/postgres.ts";
import { launch, stop, untilAnswering } from "../../../infra/services/lifecycle.ts";
import { postgresAt } from "../../../infra/services/postgres.ts";
import { ports } from "../../../infra/services/settings.ts";
import { freshDatabase, freshName } from "../../services.ts";
import { catalogContract, entry, listenTo, write } from "../catalog-contract.ts";
import { scratchContexts } from "../scratch-context.ts";

const context = scratchContexts()();
const url = await freshDatabase();
const admin = new pg.Client(url);
await admin.connect();
afterAll(() => admin.end());

const dropConnections = () =>
  admin.query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'continuum'`);

catalogContract("PostgreSQL", () => {
  const schema = freshName(`Odd "$1'; name`);
  return () => postgres(url, { schema }).connect(context);
});

test("a scrub leaves no old entry in the table's files, even while an older transaction is open", async () => {
  const schema = freshName("scrubbed");
  const database = await postgres(url, { schema }).connect(context);
  const older = new pg.Client(url);
  await older.connect();
  onTestFinished(async () => void (await Promise.all([older.end(), database.close()])));
  await older.query("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
  const secret = freshName("secret");
  const wide = randomBytes(8000).toString("hex") + secret;
  await write(database, entry("narrow", secret), entry("wide", wide));
  await write(database, entry("narrow", "1"), entry("wide", null));
  const filesWithIt = async () => {
    await admin.query("CHECKPOINT");
    const { rows } = await admin.query(
      `SELECT file FROM pg_class, unnest(ARRAY[oid, reltoastrelid]) file WHERE oid = $1::regclass
       AND position($2::bytea IN pg_read_binary_file(pg_relation_filepath(file))) > 0`,
      [`"${schema}".catalog_entries`, Buffer.from(secret)],
    );
    return rows.length;
  };
  expect(await filesWithIt()).toBe(2);
  await database.scrub();
  expect(await filesWithIt()).toBe(0);
});

test("it reconnects after the server drops its connections", async () => {
  const database = await postgres(url).connect(context);
  for (let round = 0; round < 5; round++) {
    await Promise.all([1, 2, 3, 4].map(() => database.changesSince(0)));
    await dropConnections();
    const stamp = await write(database, entry("a", "1"));
    await dropConnections();
    expect((await database.changesSince(0)).stamp).toBe(stamp);
  }
  await database.close();
});

test("a commit that loses its connection is unavailable, and writes nothing", async () => {
  const database = await postgres(url, { schema: "cut" }).connect(context);
  await admin.query("BEGIN; LOCK cut.catalog_entries IN EXCLUSIVE MODE");
  const outcome = write(database, entry("a", "1")).catch((error) => error);
  const blocked = "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))";
  await expect.poll(async () => (await admin.query(blocked)).rowCount, { timeout: 20_000 }).toBeGreaterThan(0);
  await dropConnections();
  expect(await outcome).toMatchObject({ kind: "unavailable" });
  await admin.query("ROLLBACK");
  expect((await database.changesSince(0)).stamp).toBe(0);
  await database.close();
});

async function openCatalog(schema: string, at = url) {
  const database = await postgres(at, { schema }).connect(context);
  onTestFinished(() => database.close());
  return database;
}

/** A way to the server that counts what clients send, and can lose notifications as a transaction pooler does. */
async function relay({ losesNotifications = false } = {}) {
  const target = new URL(url);
  const counts = { sent: 0, lost: 0 };
  const notification = "A".charCodeAt(0);
  const server = createServer((client) => {
    const upstream = connect(Number(target.port), target.hostname);
    for (const socket of [client, upstream]) socket.on("error", () => {});
    client.on("close", () => upstream.destroy()).on("data", () => counts.sent++);
    client.pipe(upstream);
    upstream.on("close", () => client.destroy());
    upstream.on("data", (chunk: Buffer) => {
      if (losesNotifications && chunk[0] === notification) counts.lost++;
      else client.write(chunk);
    });
  }).listen(0, target.hostname);
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { counts, url: url.replace(`:${target.port}/`, `:${(server.address() as AddressInfo).port}/`) };
}

test("a commit takes three round trips, even when it is behind", async () => {
  const { counts, url } = await relay();
  const database = await openCatalog("trips", url);
  await write(database, entry("a", "1"));
  counts.sent = 0;
  await write(database, entry("a", "2"));
  expect(counts.sent).toBe(3);
});

test("a listener says when its connection is lost, and hears commits again afterwards", async () => {
  const [database, other] = await Promise.all([openCatalog("heard"), openCatalog("heard")]);
  const heard = listenTo(database);
  await expect.poll(() => heard.states, { timeout: 20_000 }).toEqual([true]);
  await dropConnections();
  await expect.poll(() => heard.states, { timeout: 20_000 }).toEqual([true, false, true]);
  const before = heard.commits;
  await write(other, entry("a", "1"));
  await expect.poll(() => heard.commits, { timeout: 20_000 }).toBe(before + 1);
});

test("a listener whose notifications are swallowed never claims to listen", async () => {
  const { counts, url } = await relay({ losesNotifications: true });
  const heard = listenTo(await openCatalog("pooled", url));
  await expect.poll(() => counts.lost, { timeout: 20_000 }).toBe(1);
  await setTimeout(50);
  expect(heard.states).toEqual([]);
});

test("many writers go on through a restart of the server, and lose nothing that was confirmed", async () => {
  const server = postgresAt("second-postgres", ports.secondPostgres);
  const { signal } = new AbortController();
  const start = (keepsData) => launch(server, signal, keepsData).then(() => untilAnswering(server, signal));
  onTestFinished(() => stop(server));
  await start(false);
  const databases = await Promise.all(Array.from({ length: 8 }, () => postgres(server.address).connect(context)));
  const confirmed = new Map();
  let [isOver, failures] = [false, 0];
  const writing = databases.map(async (database, writer) => {
    for (let count = 0; !isOver; count++) {
      await write(database, entry(`${writer}/${count}`, "1")).then(
        (stamp) => confirmed.set(`${writer}/${count}`, stamp),
        (error) => {
          expect(error.kind).toBe("unavailable");
          return setTimeout(50, failures++);
        },
      );
    }
  });
  // A reader that only ever asks for later stamps would miss a commit that appeared behind it.
  const seen = new Set();
  let stamp = 0;
  const read = async () => {
    const changes = await databases[0].changesSince(stamp).catch(() => ({ stamp, entries: [] }));
    for (const { id } of changes.entries) seen.add(id);
    stamp = changes.stamp;
    return confirmed.size;
  };
  const writesMore = () => expect.poll(read, { timeout: 60_000, interval: 5 }).toBeGreaterThan(confirmed.size + 100);
  await writesMore();
  // An immediate shutdown, from which it recovers as from a crash.
  await stop({ ...server, stopSignal: "SIGQUIT" });
  await start(true);
  await writesMore();
  isOver = true;
  await Promise.all(writing);
  await read();
  expect(failures).toBeGreaterThan(0);
  expect([...confirmed.keys()].filter((id) => !seen.has(id))).toEqual([]);
  expect(new Set(confirmed.values()).size).toBe(confirmed.size);
  for (const database of databases) await database.close();
});

test("a newer format is refused", async () => {
  const connector = postgres(url, { schema: "newer" });
  await (await connector.connect(context)).close();
  await admin.query("UPDATE newer.catalog_clock SET version = 2");
  await expect(connector.connect(context)).rejects.toMatchObject({ kind: "invalid", remedy: "Upgrade Continuum." });
});

test("a bad URL is invalid, and its password is never shown", async () => {
  const { host } = new URL(url);
  const urls = [undefined, `${url}-missing`, `postgres://nobody:hunter2@${host}/postgres`, `mysql://u:hunter2@${host}`];
  for (const bad of [...urls, ...["/", "#", "?"].map((mark) => `postgres://${host}${mark}hunter2@${host}/postgres`)]) {
    const error = await postgres(bad)
      .connect(context)
      .catch((thrown) => thrown);
    expect(error).toMatchObject({ kind: "invalid" });
    expect(inspect(error, { depth: 10 })).not.toContain("hunter2");
  }
});
