import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";

const root = join(import.meta.dirname, "../..");
const pages = ["README.md", "CONTRIBUTING.md", ...readdirSync(join(root, "docs")).map((name) => `docs/${name}`)];
const endings = ["", ".test.ts", ".services.test.ts", ".long.test.ts"];

// The table of guarantees names a test by its path under `test/`, with no ending.
const exists = (path: string): boolean =>
  existsSync(join(root, path)) || endings.some((ending) => existsSync(join(root, "test", path + ending)));

test.each(pages.filter((page) => page.endsWith(".md")))("the source files that %s names exist", (page) => {
  const named = readFileSync(join(root, page), "utf8").matchAll(
    /`((?:core|connectors|app|infra|test|laws|faults)\/[\w./-]+)`/g,
  );
  expect([...named].map(([, path]) => path).filter((path) => !exists(path))).toEqual([]);
});
