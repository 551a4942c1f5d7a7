import { count, job, open, postgres, postgresSink, s3, stream, t, tumbling } from "continuum-pipeline";
import { expect, onTestFinished, test } from "vitest";
import { Folder } from "../../app/cli/command.ts";
import { freshBucket, freshDatabase, s3Options } from "../../services.ts";
import { select } from "../engine/sinks/readers.ts";
import { testProject } from "../project.ts";

const clicks = stream("clicks", { columns: { page: t.string(), at: t.timestamp() }, time: "at" });
const click = (minute) => ({ page: "home", at: new Date(60_000 * minute) });

test("a project moves whole, with what only its embedded log had, and its sink goes on where it was", async () => {
  const [url, bucket] = [await freshDatabase(), await freshBucket()];
  const sinks = [postgresSink({ url, table: "visits" })];
  const jobs = [
    job(
      "visits",
      clicks.window(tumbling("1m")).aggregate(() => ({ n: count() })),
      { sinks },
    ),
  ];
  const project = await testProject({ jobs });
  await project.app.append(clicks, [click(0), click(1)]);
  await project.run();
  await project.app.archive();
  await project.app.append(clicks, [click(1)]);
  await project.run();
  await project.app.append(clicks, [click(2)]);
  const written = 'SELECT xmin::text FROM visits WHERE "windowStart" = to_timestamp(60)';
  const [rows, row] = [await project.app.query("visits"), await select(url, written)];

  const config = { jobs, catalog: postgres(url), store: s3({ ...s3Options, bucket }), directory: "elsewhere" };
  await project.live(
    async () => {
      await expect.poll(async () => (await project.app.status()).jobs[0].owner).not.toBeNull();
      await expect(project.app.move(config)).rejects.toThrow(/is running this project/);
    },
    await project.another({ faults: { log: () => ({ describe: () => Promise.reject(new Error("It is down.")) }) } }),
  );
  const broken = { ...config, store: s3({ ...s3Options, bucket: `${bucket}-missing` }) };
  await expect(project.app.move(broken)).rejects.toThrow(/no such bucket/);
  await project.app.advance(clicks, new Date(0));
  expect(await project.app.move(config)).toMatchObject({ objects: 4 });
  await expect(project.run()).rejects.toThrow(/has been moved to .*PostgreSQL/);

  const moved = await open(config, { root: project.root });
  onTestFinished(() => moved.close());
  expect((await moved.query("visits")).map(({ n }) => n)).toEqual(rows.map(({ n }) => n));
  await moved.append(clicks, [click(2)]);
  await moved.run({ once: true });
  expect(await select(url, 'SELECT n::int FROM visits ORDER BY "windowStart"')).toEqual([{ n: 1 }, { n: 2 }, { n: 2 }]);
  expect(await select(url, written)).toEqual(row);
  expect(await moved.verify()).toMatchObject({ ok: true });
  await project.app.undoMove();
  await project.app.advance(clicks, "now");
});

test("the command moves the starter project", async () => {
  const folder = new Folder();
  onTestFinished(() => folder.remove());
  await folder.text("init");
  await folder.text("ingest orders orders.csv");
  await folder.text("run --once");
  const store = JSON.stringify({ ...s3Options, bucket: await freshBucket() });
  folder.write(
    "production.config.ts",
    `import { postgres, s3 } from "continuum-pipeline";
    import base from "./continuum.config.ts";
    export default { ...base, directory: "production", catalog: postgres("${await freshDatabase()}"), store: s3(${store}) };`,
  );
  const before = await folder.json("query orders");
  expect(await folder.text("move --to production.config.ts")).toMatch(/2 objects .* are in .*s3:/);
  expect(await folder.json("query orders --config production.config.ts")).toEqual(before);
});
