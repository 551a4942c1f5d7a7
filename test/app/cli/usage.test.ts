import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { Folder } from "./command.ts";

/** Its commands compile their config every time, as they do unless asked not to. */
function folder(files: Record<string, string> = {}): Folder {
  const made = new Folder(files, { CONTINUUM_CONFIG_CACHE: undefined });
  onTestFinished(() => made.remove());
  return made;
}

test("every command's help has examples and the global options", async () => {
  const project = folder();
  const names = [...(await project.text("--help")).matchAll(/^ {2}([a-z]+) (?:[[<]| )/gm)].map(([, name]) => name);
  expect(names).toEqual(expect.arrayContaining(["init", "run", "query", "status", "joins", "state"]));
  for (const name of names.filter((name) => name !== "help")) {
    expect(await project.text(`${name} --help`)).toMatch(/--config.*--json.*Examples:\n {2}continuum /s);
  }
});

test.each([
  ["", "Usage:"],
  ["stauts", "Did you mean status?"],
  ["query", "missing required argument"],
  ["query sales --format xml", "Allowed choices"],
  ["query sales --limit 1.5", "whole number"],
  ["query sales --json --format csv", "Give only one"],
  ["advance orders", "--to"],
  ["status", "continuum init"],
  ["status --config nowhere.ts", "nowhere.ts"],
])("wrong usage exits with 2: continuum %s", async (command, hint) => {
  expect(await folder().run(command)).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining(hint) });
});

const otherCopy = (kind: string) => `class ContinuumError extends Error { kind = "${kind}"; remedy = "Wait."; }
  throw new ContinuumError("It is down. Wait.");`;

test.each([
  ["a syntax error", "export default {{", 2, "continuum.config.ts could not be loaded"],
  ["a missing import", 'import "./gone.ts";', 2, "gone.ts"],
  ["a plain error", '\nthrow new Error("Set the URL.");', 2, "continuum.config.ts:2"],
  ["no default export", "export const jobs = [];", 2, "exports no config"],
  ["a bad plan", 'import { tumbling } from "continuum-pipeline"; tumbling("soon");', 2, "not a duration"],
  ["another copy's invalid error", otherCopy("invalid"), 2, "It is down."],
  ["another copy's other error", otherCopy("unavailable"), 1, "It is down."],
])("a config with %s gives one line", async (_, config, status, hint) => {
  const outcome = await folder({ "continuum.config.ts": config }).run("status");
  expect(outcome).toMatchObject({ status, stdout: "", stderr: expect.stringMatching(/^error: .*\n$/) });
  expect(outcome.stderr).toContain(hint);
});

test("init's next steps work, in a folder where nothing is installed", async () => {
  const project = folder();
  const steps = [...(await project.text("init")).matchAll(/^ {2}continuum (.*)$/gm)].map(([, step]) => step ?? "");
  await project.text("run --once");
  for (const step of steps) await project.text(step);
  const { rows } = await project.json("query sales");
  expect(rows).toHaveLength(4);
  expect(rows[0]).toMatchObject({ shop: "north", orders: 2, cents: 4350, _status: "complete" });
});

test("init overwrites nothing", async () => {
  const project = folder({ "package.json": "{}", ".gitignore": "mine\n" });
  expect(await project.json("init")).toMatchObject({
    created: ["continuum.config.ts", "orders.csv"],
    kept: ["package.json", ".gitignore"],
  });
  project.write("continuum.config.ts", "// edited");
  expect(await project.text("init")).toContain("Add .continuum/ to your .gitignore");
  expect(readFileSync(project.file("continuum.config.ts"), "utf8")).toBe("// edited");
  expect(readFileSync(project.file("package.json"), "utf8")).toBe("{}");
});

test("global options go before or after the command, and what a config prints stays out of the data", async () => {
  const project = folder({
    "other.ts": `import { defineConfig, stream, t } from "continuum-pipeline";
      console.log("loading");
      setInterval(() => {}, 1000);
      export default defineConfig({ streams: [stream("ticks", { columns: { at: t.timestamp() }, time: "at" })] });`,
  });
  const before = await project.text("--json --config other.ts status");
  expect(JSON.parse(before)).toMatchObject({ jobs: [], streams: [{ name: "ticks" }] });
  expect(await project.text("status --config other.ts --json")).toBe(before);
});

test.each(["ts", "mjs"])("a .%s config gets the running copy, though another is installed", async (extension) => {
  const project = folder({
    [`continuum.config.${extension}`]: 'import { ticks } from "./ticks.mjs"; export default { streams: [ticks] };',
    "ticks.mjs": `import { stream, t } from "continuum-pipeline";
      export const ticks = stream("ticks", { columns: { at: t.timestamp() }, time: "at" });`,
  });
  mkdirSync(project.file("node_modules/continuum-pipeline"), { recursive: true });
  project.write("node_modules/continuum-pipeline/package.json", '{ "type": "module", "main": "index.js" }');
  project.write(
    "node_modules/continuum-pipeline/index.js",
    "export const stream = () => ({}), t = { timestamp() {} };",
  );
  expect(await project.json("status")).toMatchObject({ streams: [{ name: "ticks" }] });
});

test("CONTINUUM_CONFIG_CACHE keeps the compiled config, and an edit takes effect at once", async () => {
  const project = new Folder();
  onTestFinished(() => project.remove());
  for (const name of ["ticks", "ticks", "tocks"]) {
    project.write(
      "continuum.config.ts",
      `import { stream, t } from "continuum-pipeline";
      export default { streams: [stream("${name}", { columns: { at: t.timestamp() }, time: "at" })] };`,
    );
    expect(await project.json("status")).toMatchObject({ streams: [{ name }] });
    expect(readdirSync(project.configCache)).toHaveLength(1);
  }
});
