import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { functionText } from "../../../core/plan/function-text.ts";
import config from "../../../jobs/fraud/continuum.config.ts";

test("layout, comments, quotes and the spelling of numbers are not a change of code", () => {
  const plain = "x => { return f('é\\'', 1000, [x, undefined]) }";
  const formatted = '(x) => {\n  // Why.\n  return f("\\xE9\'", 1e3, [x, void 0,]);\n}';
  expect(functionText(formatted)).toBe(functionText(plain));
});

test.each([
  ["x => (x + 1) * 2", "x => x + 1 * 2"],
  ["x => 'a b'", "x => 'ab'"],
  ["x => x > 10", "x => x >= 10"],
  ["x => 1n", "x => 1"],
  ["x => '\\\\n'", "x => '\\n'"],
])("%s and %s are different code", (a, b) => {
  expect(functionText(a)).not.toBe(functionText(b));
});

test("the command and a program agree on a job's version", () => {
  const path = (to) => fileURLToPath(new URL(`../../../${to}`, import.meta.url));
  const script = `import { createJiti } from "jiti";
    const config = await createJiti(import.meta.url).import(${JSON.stringify(path("jobs/fraud/continuum.config.ts"))}, { default: true });
    console.log(JSON.stringify(config.jobs.map((job) => job.spec.version)));`;
  const printed = execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd: path("") });
  expect(JSON.parse(printed)).toEqual(config.jobs.map((job) => job.spec.version));
});
