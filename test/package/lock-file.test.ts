import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

interface Locked {
  readonly dev?: boolean;
  readonly deprecated?: string;
  readonly hasInstallScript?: boolean;
  readonly resolved?: string;
}

const read = (name: string) => JSON.parse(readFileSync(new URL(`../../${name}`, import.meta.url), "utf8"));
const locked = Object.entries<Locked>(read("package-lock.json").packages);

function namesWhere(holds: (entry: Locked) => unknown): string[] {
  const paths = locked.filter(([, entry]) => holds(entry)).map(([path]) => path);
  return [...new Set(paths.map((path) => path.replace(/.*node_modules\//, "")))].sort();
}

test("nothing that users install has an install script", () => {
  expect(namesWhere((entry) => entry.hasInstallScript && !entry.dev)).toEqual([]);
});

test("a clone declines every install script by name, so that npm has none to report", () => {
  const declined = namesWhere((entry) => entry.hasInstallScript).map((name) => [name, false]);
  expect(read("package.json").allowScripts).toEqual(Object.fromEntries(declined));
});

test("no dependency is deprecated", () => {
  expect(namesWhere((entry) => entry.deprecated)).toEqual([]);
});

test("the lock file names no registry, so each user's own is used", () => {
  expect(namesWhere((entry) => entry.resolved)).toEqual([]);
});

test("users get the native DuckDB that the built-in JavaScript was written for", () => {
  const bindingsIn = (file: string) => read(file).dependencies["@duckdb/node-bindings"];
  expect(bindingsIn("package.json")).toBe(bindingsIn("node_modules/@duckdb/node-api/package.json"));
});
