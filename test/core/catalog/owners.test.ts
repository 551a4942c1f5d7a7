import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";

const root = join(import.meta.dirname, "../../..");

test("each kind of catalog entry is written by one file, in core/catalog", () => {
  const declared = /interface Entries \{(.*?)\n\}/s.exec(
    readFileSync(join(root, "core/catalog/entries.ts"), "utf8"),
  )[1];
  const writers = new Map([...declared.matchAll(/readonly (\w+):/g)].map(([, kind]) => [kind, new Set<string>()]));
  for (const folder of ["core", "app"]) {
    for (const name of readdirSync(join(root, folder), { recursive: true, encoding: "utf8" })) {
      if (!name.endsWith(".ts")) continue;
      const text = readFileSync(join(root, folder, name), "utf8");
      for (const [, kind] of text.matchAll(/\.(?:put|delete)\(\s*"(\w+)",/g))
        writers.get(kind)?.add(`${folder}/${name}`);
      // A kind that is not spelt out would escape the search above.
      expect(text, name).not.toMatch(/draft\.(put|delete)\(\s*[^"\s]/);
    }
  }
  expect(writers.size).toBeGreaterThan(20);
  for (const [kind, files] of writers) expect([...files], kind).toEqual([expect.stringMatching(/^core\/catalog\//)]);
});
