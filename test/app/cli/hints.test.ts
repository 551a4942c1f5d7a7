import { expect, onTestFinished, test } from "vitest";
import { Folder } from "./command.ts";

const config = (type) => `import { defineConfig, job, stream, t } from "continuum-pipeline";
const rides = stream("rides", { columns: { at: t.timestamp(), cents: t.${type}() }, time: "at" });
const spend = rides.map({ total: t.int() }, ({ cents }) => ({ totl: cents }));
export default defineConfig({ jobs: [job("spend", spend)] });`;

test("a newcomer is told why a job has no rows", async () => {
  const project = new Folder({ "continuum.config.ts": config("number"), "rides.csv": "at,cents\n2026-01-01,5\n" });
  onTestFinished(() => project.remove());
  expect((await project.run("status")).stderr).toMatch(/: t\.number is not a function; the types are string, int,/);

  project.write("continuum.config.ts", config("int"));
  await project.text("ingest rides rides.csv");
  expect((await project.run("query spend")).stderr).toMatch(/never run.*continuum run --once/);
  expect(await project.run("run --once")).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("rejects spend"),
  });
  expect(await project.text("status")).toMatch(/spend has rejects.*continuum rejects spend/);
});
