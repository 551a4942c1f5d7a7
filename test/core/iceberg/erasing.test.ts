import { join } from "node:path";
import { job, stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { findValue } from "../find-value.ts";
import { testProject } from "../project.ts";
import { during, hourly, readings } from "../readings.ts";
import { expectToEqualQuery, late, objectsIn, published } from "./published.ts";

test("an erasure leaves the value in no snapshot, data file or manifest", async () => {
  const secret = "zz-someone@example.com";
  const source = readings();
  const project = await testProject({ jobs: [job("copy", source), hourly(source)], iceberg: true });
  const { app } = project;
  await app.append("readings", [...during(0, 3), { ...late, sensor: secret }]);
  await project.run();
  await app.append("readings", during(3, 4));
  await project.run();
  expect(await findValue(secret, join(project.directory, "store/iceberg"))).not.toEqual([]);

  await app.erase("readings", { where: { sensor: secret }, yes: true });
  expect(await findValue(secret, project.directory)).toEqual([]);
  await expectToEqualQuery(app, "readings", "copy", "hourly");
  for (const name of ["readings", "copy"]) {
    const { metadata, paths } = await published(app, name);
    expect(metadata.snapshots).toHaveLength(1);
    // Manifests are compressed, so the search above can't see into them.
    const manifests = objectsIn(project, "iceberg").filter(
      (path) => path.includes(`/${name}/`) && path.endsWith(".avro"),
    );
    expect(paths).toEqual(expect.arrayContaining(manifests));
  }
});

test("an erasure reaches the older snapshots of a job that has since been changed to read another stream", async () => {
  const secret = "zz-someone@example.com";
  const source = readings();
  const project = await testProject({ jobs: [job("copy", source)], iceberg: true });
  await project.app.append("readings", [{ ...late, sensor: secret }]);
  await project.run();
  const other = stream("other", { columns: { at: t.timestamp() }, time: "at" });
  const app = await project.another({ jobs: [job("copy", other, { onChange: "rebuild" })], streams: [source] });
  await app.run({ once: true });
  await app.erase("readings", { where: { sensor: secret }, yes: true });
  expect(await findValue(secret, join(project.directory, "store/iceberg"))).toEqual([]);
});

test("an erasure by a config without the job or iceberg drops the tables, and the next run publishes them again", async () => {
  const secret = "zz-someone@example.com";
  const source = readings();
  const project = await testProject({ jobs: [job("copy", source)], iceberg: true });
  await project.app.append("readings", [...during(0, 3), { ...late, sensor: secret }]);
  await project.run();
  await (await project.another({ iceberg: false })).erase("readings", { where: { sensor: secret }, yes: true });
  expect(objectsIn(project, "iceberg")).toEqual([]);
  await project.run();
  await expectToEqualQuery(project.app, "readings", "copy");
});
