import { expect, onTestFinished, test } from "vitest";
import { Folder } from "../../../app/cli/command.ts";
import { testProject } from "../../project.ts";
import { events, send } from "./reading.ts";

test("the command refuses a change that can't be made, and makes one that can", async () => {
  const project = await testProject({ streams: [events({})] });
  await send(project, ['{"a":1,"b":10}', '{"a":2.5,"b":20}']);
  const folder = new Folder();
  onTestFinished(() => folder.remove());
  const configure = (columns: string, summed: string): void =>
    folder.write(
      "continuum.config.ts",
      `import { defineConfig, job, stream, sum, t, tumbling } from "continuum-pipeline";
      const events = stream("events", { columns: { ${columns}, at: t.timestamp().fromTimestamp() }, time: "at" });
      const totals = job("totals", events.window(tumbling("1h")).aggregate((event) => ({ total: sum(event.${summed}) })));
      export default defineConfig({ jobs: [totals], directory: ${JSON.stringify(project.directory)} });`,
    );

  configure("a: t.int()", "a");
  await folder.text("run --once");
  configure("a: t.int(), c: t.int()", "c");
  expect(await folder.run("run --once")).toMatchObject({ status: 2, stderr: expect.stringContaining('Column "c"') });
  configure("a: t.float(), b: t.int()", "b");
  expect(await folder.json("rejects events --retry")).toEqual({ accepted: 1, rejected: 0 });
  await folder.text("run --once");
  expect(JSON.parse(await folder.text("query totals --format jsonl"))).toMatchObject({ total: 30 });
});
