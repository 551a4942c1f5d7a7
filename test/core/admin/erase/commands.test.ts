import { expect, onTestFinished, test } from "vitest";
import { Folder } from "../../../app/cli/command.ts";
import { findValue } from "../../find-value.ts";
import { ann, annsEmail, order } from "./people.ts";

/** With `killsAt`, the process is killed just after it has uploaded a key that has that text. */
const config = (killsAt = "") => `
import { count, defineConfig, folder, job, stream, t, tumbling } from "continuum-pipeline";
const orders = stream("orders", { columns: { at: t.timestamp(), user: t.string() }, time: "at" });
const store = {
  kind: "store",
  async connect(context) {
    const real = await folder().connect(context);
    const put = real.put.bind(real);
    real.put = async (key, file) => {
      await put(key, file);
      if ("${killsAt}" && key.includes("${killsAt}")) process.kill(process.pid, "SIGKILL");
    };
    return real;
  },
};
const counts = job("counts", orders.window(tumbling("10s")).groupBy("user").aggregate(() => ({ n: count() })));
export default defineConfig({ jobs: [counts], store, threads: 1 });`;

test("erase shows what it would do, and after a SIGKILL the next run leaves no byte of the value", async () => {
  const folder = new Folder({
    "continuum.config.ts": config(),
    "killed.config.ts": config("/raw/"),
    "orders.jsonl": [order(1, ann), order(2, "bob")].map(({ value }) => value).join("\n"),
  });
  onTestFinished(() => folder.remove());
  await folder.text("ingest orders orders.jsonl --archive");
  await folder.text("run --once");
  expect(await folder.text(`erase orders --where email=${annsEmail} --where email=cy@example.com`)).toMatch(
    /^Would erase 1 record from "orders", by 2 values of email\.\n.*Backups.*add --yes/s,
  );
  expect(await folder.run(`erase orders --where emial=${annsEmail} --yes`)).toMatchObject({ status: 2, stdout: "" });

  const killed = await folder.run(`erase orders --where email=${annsEmail} --yes --config killed.config.ts`);
  expect(killed.signal).toBe("SIGKILL");
  expect(await folder.text("status")).toContain("An erasure is not finished");
  await folder.text("run --once");
  expect(await findValue(ann, folder.file(".continuum"))).toEqual([]);
  expect(await folder.json("query counts")).toMatchObject({ rows: [{ user: "bob", n: 1 }] });
});
