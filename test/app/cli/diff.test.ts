import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { Folder } from "./command.ts";
import { at, jsonLines, shopConfig } from "./shop.ts";

test("diff exits with 0 or 3, says when its list is cut, and writes every difference to a file", async () => {
  const folder = new Folder({
    "continuum.config.ts": shopConfig,
    "orders.jsonl": jsonLines(["09:10", "10:10"].map((clock, id) => ({ id, shop: "a", amount: 1, at: at(clock) }))),
    "old.csv": `hour,orders\n${at("09:00")},=1\n${at("10:00")},2\n`,
  });
  onTestFinished(() => folder.remove());
  await folder.text("ingest orders orders.jsonl");
  await folder.text("run --once");
  const diff = "diff hourly old.csv --column windowStart=hour";

  const { status, stdout } = await folder.run(`${diff} --limit 1 --output all.csv`);
  expect(status).toBe(3);
  expect(stdout).toContain("1 of 2 differences listed.");
  expect(readFileSync(folder.file("all.csv"), "utf8").split("\n")).toEqual([
    "change,status,columns,before.windowStart,after.windowStart,after.windowEnd,before.orders,after.orders",
    `changed,complete,"[""orders""]",${at("09:00")},${at("09:00")},${at("10:00")},'=1,1`,
    `changed,provisional,"[""orders""]",${at("10:00")},${at("10:00")},${at("11:00")},2,1`,
    "",
  ]);
  expect(await folder.json(`${diff} --from ${at("10:00")} --tolerance 1`)).toMatchObject({ same: true, unchanged: 1 });
});
