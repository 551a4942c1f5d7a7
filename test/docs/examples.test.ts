import { execFile } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";

const root = fileURLToPath(new URL("../..", import.meta.url));
const pages = [
  "README.md",
  "CONTRIBUTING.md",
  ...readdirSync(join(root, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const textOf = (page) => readFileSync(join(root, page), "utf8");
const blocksOf = (page, language) =>
  [...textOf(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"))].map(([, code]) => code);

// A user's project: the package is in its node_modules, built.
const project = mkdtempSync(join(tmpdir(), "continuum-docs-"));
mkdirSync(join(project, "node_modules"));
symlinkSync(root, join(project, "node_modules/continuum-pipeline"));
symlinkSync(join(root, "node_modules/@types"), join(project, "node_modules/@types"));
writeFileSync(join(project, "package.json"), '{ "type": "module" }');
afterAll(() => rmSync(project, { recursive: true }));

const run = (program, args, cwd = project) =>
  promisify(execFile)(program, args, { cwd }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });

// A page's examples build on each other, so they are one module.
const modules = pages
  .filter((page) => blocksOf(page, "ts").length > 0)
  .map((page) => ({ page, file: `${page.replace(/\W/g, "-")}.ts` }));
beforeAll(() => {
  for (const { page, file } of modules) writeFileSync(join(project, file), blocksOf(page, "ts").join("\n"));
});

test("the examples of every page compile", async () => {
  const options = "--noEmit --strict --skipLibCheck --module nodenext --target es2023 --types node".split(" ");
  const files = modules.map(({ file }) => file);
  expect((await run(join(root, "node_modules/.bin/tsc"), [...options, ...files])).stdout).toBe("");
});

test.each(modules)("the examples in $page run", async ({ file }) => {
  // Two pages may give one name to different streams, so each keeps its data in a folder of its own.
  const folder = mkdtempSync(join(project, "page-"));
  expect((await run(join(root, "node_modules/.bin/tsx"), [join(project, file)], folder)).stderr).toBe("");
});

test("the README's commands work on its config", async () => {
  writeFileSync(join(project, "continuum.config.ts"), blocksOf("README.md", "ts")[0]);
  symlinkSync(join(root, "data/flights/departures.csv"), join(project, "departures.csv"));
  const printed = [];
  for (const [, command] of blocksOf("README.md", "sh")
    .join("")
    .matchAll(/^npx continuum ([^#\n]+)/gm)) {
    printed.push(
      (await run(process.execPath, [join(root, "dist/app/cli/bin.cjs"), ...command.trim().split(" ")])).stdout,
    );
  }
  expect(printed).toHaveLength(4);
  expect(printed[2]).toMatch(/2013-02-08T.*JFK.*complete/);
});

test.each(pages)("the links in %s lead somewhere", (page) => {
  const anchorsOf = (file) =>
    [...readFileSync(file, "utf8").matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = [...textOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, path, anchor]) => {
    const file = path ? join(root, dirname(page), path) : join(root, page);
    return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});
