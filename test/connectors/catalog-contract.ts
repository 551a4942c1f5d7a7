import { randomBytes } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import type { CatalogDatabase, CatalogEntry } from "../../core/ports/catalog-database.ts";

type Connect = () => Promise<CatalogDatabase>;

export const entry = (id: string, body: string | null, collection = "c"): CatalogEntry => ({ collection, id, body });

/** Commits the entries, and gives the commit's stamp. */
export async function write(database: CatalogDatabase, ...entries: CatalogEntry[]): Promise<number> {
  let given = 0;
  await database.commit(0, (_, stamp) => {
    given = stamp;
    return entries;
  });
  return given;
}

/** Counts what a listener is told, until the signal aborts or the database is closed. */
export function listenTo(database: CatalogDatabase, signal = new AbortController().signal) {
  const heard = { commits: 0, states: [] as boolean[] };
  database.listen?.({ onCommit: () => heard.commits++, onListening: (state) => heard.states.push(state) }, signal);
  return heard;
}

/** `fresh` names a catalog that doesn't exist yet, and gives a way to connect to it any number of times. */
export function catalogContract(name: string, fresh: () => Connect): void {
  const connector = (): Connect => {
    const connect = fresh();
    return async () => {
      const database = await connect();
      onTestFinished(() => database.close());
      return database;
    };
  };

  describe(`the catalog contract: ${name}`, () => {
    test("a new catalog is empty, and what is committed outlives the connection", async () => {
      const connect = connector();
      const first = await connect();
      expect(await first.changesSince(0)).toEqual({ stamp: 0, whole: true, entries: [] });
      const stamp = await write(first, entry("a", "1"));
      await first.close();
      expect(Math.abs(stamp / 1000 - Date.now())).toBeLessThan(60_000);
      expect(await (await connect()).changesSince(0)).toEqual({ stamp, whole: true, entries: [entry("a", "1")] });
    });

    test("a commit can ask for a stamp ahead of the clock, and later ones stay above it", async () => {
      const database = await connector()();
      const ahead = (Date.now() + 86_400_000) * 1000;
      await database.commit(0, () => [entry("a", "1")], ahead);
      expect((await database.changesSince(0)).stamp).toBe(ahead + 1);
      expect(await write(database, entry("a", "2"))).toBe(ahead + 2);
    });

    test("a reader gets only what changed, with deletions, and so does a commit", async () => {
      const database = await connector()();
      const since = await write(database, entry("a", "1"), entry("b", "1"), entry("a", "1", "other"));
      await write(database, entry("a", "2"), entry("a", "3"));
      const stamp = await write(database, entry("b", null));
      const changes = { stamp, whole: false, entries: [entry("a", "3"), entry("b", null)] };
      expect(await database.changesSince(since)).toEqual(changes);
      expect(await database.changesSince(stamp)).toEqual({ stamp, whole: false, entries: [] });
      expect((await database.changesSince(0)).entries).toEqual([entry("a", "1", "other"), entry("a", "3")]);
      const seen: unknown[] = [];
      await database.commit(since, (given) => {
        seen.push(given);
        return [];
      });
      expect(seen).toEqual([changes]);
    });

    test("a commit that throws or writes nothing leaves the stamp, and frees the clock", async () => {
      const connect = connector();
      const [database, other] = [await connect(), await connect()];
      const stamp = await write(database, entry("a", "1"));
      const failure = new Error("Refused.");
      const refuse = (): never => {
        throw failure;
      };
      await expect(database.commit(stamp, refuse)).rejects.toBe(failure);
      await write(database);
      expect((await other.changesSince(0)).stamp).toBe(stamp);
      expect(await write(other, entry("a", "2"))).toBeGreaterThan(stamp);
    });

    test("a reader behind the forgotten deletions, or ahead of the clock, gets everything", async () => {
      const database = await connector()();
      const first = await write(database, entry("a", "1"), entry("b", "1"), entry("c", "1"));
      const second = await write(database, entry("a", null));
      const stamp = await write(database, entry("b", null));
      await database.forgetDeletions(second);
      await database.forgetDeletions(first);
      const whole = { stamp, whole: true, entries: [entry("c", "1")] };
      expect(await database.changesSince(first)).toEqual(whole);
      expect(await database.changesSince(stamp + 1)).toEqual(whole);
      expect(await database.changesSince(second)).toEqual({ stamp, whole: false, entries: [entry("b", null)] });
      await database.forgetDeletions(Number.MAX_SAFE_INTEGER);
      expect((await database.changesSince(stamp)).whole).toBe(false);
    });

    test("any text can be a collection or an id, and bodies are kept to the letter", async () => {
      const database = await connector()();
      const long = randomBytes(10_000).toString("hex");
      const names = [
        "",
        "a",
        "A",
        "a ",
        "a\0",
        "a\0b",
        "\ud800",
        "\ud801",
        "😀",
        `'";--\\{,}`,
        "NULL",
        "1",
        "01",
        long,
      ];
      const entries = names.flatMap((text) => [
        entry(text, `{ "z": 1.0, "a": ${JSON.stringify(text)} }`),
        entry("id", "null", text),
      ]);
      await write(database, ...entries);
      expect(new Set((await database.changesSince(0)).entries)).toEqual(new Set(entries));
    });

    test("a listener hears other connections' commits, but not its own or empty ones, until it stops", async () => {
      const connect = connector();
      const [database, other] = [await connect(), await connect()];
      await write(other, entry("a", "0"));
      const stop = new AbortController();
      const heard = listenTo(database, stop.signal);
      const patient = { timeout: 20_000, interval: 5 };
      // It is told once at the start, in case it has missed something.
      await expect.poll(() => heard, patient).toEqual({ commits: 1, states: [true] });
      await write(database, entry("a", "1"));
      await write(other);
      await setTimeout(50);
      expect(heard.commits).toBe(1);
      for (const commits of [2, 3]) {
        await write(other, entry("a", String(commits)));
        await expect.poll(() => heard.commits, patient).toBe(commits);
      }
      stop.abort();
      await write(other, entry("a", "4"));
      await setTimeout(50);
      expect(heard).toEqual({ commits: 3, states: [true, false] });
    });

    test("a scrub changes no entry or stamp, and commits go on beside it", async () => {
      const connect = connector();
      const [database, other] = [await connect(), await connect()];
      const first = await write(database, entry("a", "1"), entry("b", "1"));
      await write(database, entry("b", null));
      const before = await database.changesSince(first);
      await database.scrub?.();
      expect(await other.changesSince(first)).toEqual(before);
      const [, last] = await Promise.all([database.scrub?.(), write(other, entry("c", "1")), other.changesSince(0)]);
      expect(await database.changesSince(0)).toEqual({
        stamp: last,
        whole: true,
        entries: [entry("a", "1"), entry("c", "1")],
      });
    });

    test("racing first opens and commits lose no update, and readers see whole commits", async () => {
      const connect = connector();
      const databases = await Promise.all(Array.from({ length: 6 }, connect));
      const stamps: number[] = [];
      const writer = async (database: CatalogDatabase): Promise<void> => {
        for (let round = 0; round < 15; round++) {
          await database.commit(0, (changes, stamp) => {
            expect(changes.stamp).toBe(stamps.at(-1) ?? 0);
            expect(stamp).toBeGreaterThan(changes.stamp);
            stamps.push(stamp);
            const count = String(Number(changes.entries[0]?.body ?? 0) + 1);
            return [entry("left", count), entry("right", count)];
          });
          const { stamp, entries } = await database.changesSince(0);
          const count = stamps.indexOf(stamp) + 1;
          expect(entries.map(({ body }) => Number(body))).toEqual([count, count]);
        }
      };
      await Promise.all([...databases, ...databases].map(writer));
      expect(stamps).toHaveLength(180);
    });
  });
}
