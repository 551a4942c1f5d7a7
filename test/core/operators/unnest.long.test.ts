import { job, stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { testProject } from "../project.ts";

test("where its input has expired, erasing an item deletes that item's rows", async () => {
  const mails = stream("mails", {
    columns: { to: t.list(t.string()), at: t.timestamp() },
    time: "at",
    archive: { keep: "1h" },
  });
  const project = await testProject({ jobs: [job("sent", mails.unnest("to", { as: "address" }))] });
  const later = Array.from({ length: 30 }, () => ({ to: [], at: "2026-01-02" }));
  for (const batch of [[{ to: ["ann@x.org", "bob@x.org"], at: "2026-01-01" }], later]) {
    await project.app.append(mails, batch);
    await project.run();
    await project.app.archive({ trim: true });
  }
  await project.run();
  expect(await project.app.query(mails)).toHaveLength(later.length);
  await project.app.erase(mails, { where: { to: "ann@x.org" }, yes: true });
  expect((await project.app.query("sent")).map(({ address }) => address)).toEqual(["bob@x.org"]);
});
