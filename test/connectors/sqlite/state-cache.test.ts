import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Connection } from "../../../connectors/sqlite/connection.ts";
import { openStateCache } from "../../../connectors/sqlite/state-cache.ts";
import { StateFile } from "../../../connectors/sqlite/state-file.ts";
import type { StateCache } from "../../../core/ports/state-cache.ts";
import { Random } from "../../simulator/random.ts";
import { scratchContexts } from "../scratch-context.ts";
import { withBitFlipped } from "./flip-bit.ts";

const newContext = scratchContexts();
const newPath = (): string => join(newContext().root, "state.sqlite");
const pageBytes = 4096;
const headerBytes = 100;

function open(path: string, generationBytes = 2 ** 24): StateCache {
  const cache = openStateCache(path, generationBytes);
  if (!cache) throw new Error("The cache is in use.");
  return cache;
}

const keys = Array.from({ length: 60 }, (_, index) => `key ${index}`);
const values = keys.map((key, index) => key.padEnd(index === 7 ? 6000 : 150, "."));
const valuesIn = (cache: StateCache) => keys.map((key) => cache.get(key, "name"));

/** Commits "first" to a file that has interior, leaf, overflow and free pages, and leaves it open. */
function filled(path: string): StateCache {
  // Some entries are then in the journal, and the rest have moved out of it.
  const cache = open(path, 4 * pageBytes);
  for (const [index, key] of keys.entries()) cache.set(key, "name", values[index] ?? null);
  cache.set("spare", "name", "x".repeat(3 * pageBytes));
  cache.commit("earlier");
  cache.set("spare", "name", null);
  cache.commit("first");
  return cache;
}

function closedFile(path: string): Buffer {
  filled(path).close();
  return readFileSync(path);
}

/** The cache must be whole or empty, and either way must keep what is written next. Gives which it was. */
function expectWholeOrEmpty(path: string, damage: string): "whole" | "empty" {
  const cache = open(path);
  const isEmpty = cache.token() === undefined;
  const expected = isEmpty ? keys.map(() => undefined) : values;
  expect([cache.token(), valuesIn(cache)], damage).toEqual([isEmpty ? undefined : "first", expected]);
  const later = "1.0".padEnd(3 * pageBytes, "0");
  cache.set("later", "name", later);
  cache.commit("second");
  expect([cache.token(), cache.get("later", "name"), valuesIn(cache)], damage).toEqual(["second", later, expected]);
  cache.close();
  return isEmpty ? "empty" : "whole";
}

test("an undamaged cache is kept, whatever was replaced, deleted, cleared or rolled back", () => {
  const path = newPath();
  let cache = filled(path);
  const steps: ((cache: StateCache) => void)[] = [
    () => cache.set("key 1", "name", "replaced"),
    () => cache.set("key 2", "name", null),
    () => cache.set("never set", "name", null),
    () => cache.set("é", "\u{1F600}", '"ü"'),
    () => cache.clear(),
    () => cache.set("key 1", "name", ""),
  ];
  for (const [index, step] of steps.entries()) {
    cache.clear();
    cache.set("key 3", "name", "undone");
    cache.rollback();
    step(cache);
    cache.commit(`step ${index}`);
    const before = valuesIn(cache);
    cache.close();
    cache = open(path);
    expect([cache.token(), valuesIn(cache)]).toEqual([`step ${index}`, before]);
  }
  cache.close();
});

test("names that differ only after a NUL, or in a lone surrogate, are different entries", () => {
  const cache = open(newPath());
  const names = ["a", "a\0b", "a\0c", "\ud800", "\ud801"];
  for (const [index, name] of names.entries()) cache.set("key", name, String(index));
  expect(names.map((name) => cache.get("key", name))).toEqual(["0", "1", "2", "3", "4"]);
  cache.close();
});

test("a cache that is open is refused to others, until it is closed", () => {
  const path = newPath();
  const cache = filled(path);
  expect(openStateCache(path, pageBytes)).toBeUndefined();
  cache.close();
  expect(expectWholeOrEmpty(path, "none")).toBe("whole");
});

test("a flipped bit in the header, a page's pointers or its contents leaves the cache whole or empty", () => {
  const path = newPath();
  const bytes = closedFile(path);
  const pointerBytes = 14;
  const places = [...bytes.keys()].filter((at) => at < headerBytes || at % pageBytes < pointerBytes || at % 499 === 0);
  const outcomes = places.map((at) => {
    writeFileSync(path, withBitFlipped(bytes, at, at % 8));
    return expectWholeOrEmpty(path, `byte ${at}`);
  });
  expect(new Set(outcomes)).toEqual(new Set(["whole", "empty"]));
});

test.each(["key 31.", '["key 31"', "first", "value TEXT"])("a flipped bit in %s empties the cache", (text) => {
  const path = newPath();
  const bytes = closedFile(path);
  writeFileSync(path, withBitFlipped(bytes, bytes.lastIndexOf(text) + text.length - 2));
  expect(expectWholeOrEmpty(path, text)).toBe("empty");
});

test("a file that is cut short is emptied", () => {
  const path = newPath();
  const bytes = closedFile(path);
  for (let length = 0; length < bytes.length - pageBytes; length += pageBytes / 2) {
    writeFileSync(path, bytes.subarray(0, length));
    expect(expectWholeOrEmpty(path, `${length} bytes`)).toBe("empty");
  }
});

test("a flipped bit in the write-ahead log of a killed process never passes for its last commit", () => {
  const [path, copy] = [newPath(), newPath()];
  const cache = filled(path);
  const [file, log] = [readFileSync(path), readFileSync(`${path}-wal`)];
  cache.close();
  const revisionWith = (bytes: Buffer): string | undefined => {
    writeFileSync(copy, file);
    writeFileSync(`${copy}-wal`, bytes);
    const recovered = open(copy);
    const revision = recovered.token();
    recovered.close();
    return revision;
  };
  expect(revisionWith(log)).toBe("first");
  for (let at = 0; at < log.length; at += 3001) expect(revisionWith(withBitFlipped(log, at))).not.toBe("first");
});

test("damage that appears while the cache is open fails one call, and leaves it empty", () => {
  const path = newPath();
  const cache = open(path);
  // More than the cache keeps in memory, so that the first entry is read from the file again.
  cache.set("a", "name", "precious");
  for (let index = 0; index < 50; index++) cache.set(`b${index}`, "name", "x".repeat(2 ** 20));
  cache.commit("first");
  for (let index = 40; index < 50; index++) cache.get(`b${index}`, "name");
  const bytes = readFileSync(path);
  writeFileSync(path, withBitFlipped(bytes, bytes.indexOf("precious")), { flag: "r+" });
  for (let index = 10; index < 50; index++) cache.get(`b${index}`, "name");

  expect(() => cache.get("a", "name")).toThrow(`${path}: it is damaged`);
  cache.rollback();
  expect([cache.token(), cache.get("b1", "name")]).toEqual([undefined, undefined]);
  cache.close();
});

test("a commit writes only the pages that it changed", () => {
  const path = newPath();
  const first = open(path);
  for (let index = 0; index < 20_000; index++) first.set(`key ${index}`, "name", "x".repeat(100));
  first.commit("first");
  first.close();
  const cache = open(path);
  cache.set("key 5", "name", "y".repeat(100));
  cache.commit("second");
  expect(statSync(`${path}-wal`).size).toBeLessThan(4 * pageBytes);
  cache.close();
});

test.each([300, 2000, 20_000])("with a buffer of %d bytes, any history gives what a map would", (bufferBytes) => {
  const path = newPath();
  const random = new Random(bufferBytes);
  const below = (end: number): number => random.below(end);
  let cache = open(path, bufferBytes);
  let [committed, current] = [new Map(), new Map()];
  for (let step = 0; step < 6000; step++) {
    const choice = below(1000);
    if (choice < 700) {
      // Low keys are busy, and high ones are seldom written.
      const [key, value] = [keys[below(below(keys.length) + 1)], below(5) === 0 ? null : `"${step}"`.padEnd(below(60))];
      cache.set(key, "name", value);
      current.set(key, value ?? undefined);
    } else if (choice < 940) {
      cache.commit(`step ${step}`);
      committed = new Map(current);
    } else if (choice < 997) {
      if (choice < 990) cache.rollback();
      else {
        cache.close();
        cache = open(path, bufferBytes);
      }
      current = new Map(committed);
    } else {
      cache.clear();
      current.clear();
    }
    expect(valuesIn(cache), `step ${step}`).toEqual(keys.map((key) => current.get(key)));
  }
  cache.close();
});

test("keys that are written again and again cost no statement of their own, and the file stops growing", () => {
  const path = newPath();
  const [writes, reads] = [vi.spyOn(StateFile.prototype, "set"), vi.spyOn(StateFile.prototype, "get")];
  onTestFinished(() => void vi.restoreAllMocks());
  const sizeAfter = (commits: number): number => {
    const cache = open(path, 20_000);
    for (let commit = 0; commit < commits; commit++) {
      for (const key of keys) cache.set(key, "name", String(Number(cache.get(key, "name") ?? 0) + 1));
      cache.commit(`commit ${commit}`);
    }
    cache.close();
    return statSync(path).size;
  };
  const size = sizeAfter(200);
  expect(writes).not.toHaveBeenCalled();
  expect(reads).toHaveBeenCalledTimes(keys.length);
  expect(sizeAfter(2000)).toBeLessThan(1.5 * size);
});

test("a file from before there was a journal is kept", () => {
  const path = newPath();
  const cache = open(path, 1);
  for (const [index, key] of keys.entries()) cache.set(key, "name", values[index]);
  cache.commit("first");
  cache.close();
  const connection = new Connection(path);
  connection.exec("DROP TABLE journal");
  connection.close();
  expect(expectWholeOrEmpty(path, "none")).toBe("whole");
});

test("the journal stays short even if each process writes only a little of it", () => {
  const path = newPath();
  const generationBytes = 20_000;
  for (let run = 0; run < 100; run++) {
    const cache = open(path, generationBytes);
    for (let at = 0; at < 20; at++) cache.set(`key ${run} ${at}`, "name", "x".repeat(100));
    cache.commit(`run ${run}`);
    cache.close();
  }
  const file = new StateFile(path);
  expect([...file.journal()].reduce((sum, { value }) => sum + value.length, 0)).toBeLessThan(2 * generationBytes);
  file.close();
  const cache = open(path, generationBytes);
  for (let run = 0; run < 100; run++) expect(cache.get(`key ${run} 0`, "name")).toBe("x".repeat(100));
  cache.close();
});
