import { afterAll, beforeAll, expect, test } from "vitest";
import { Folder } from "./command.ts";
import { at, jsonLines, shopConfig } from "./shop.ts";

const project = new Folder({
  "continuum.config.ts": shopConfig,
  "old.jsonl": jsonLines([
    { id: 1, shop: "north", amount: "10.00", at: at("09:00") },
    { id: 2, shop: "north", amount: "-2.50", at: at("09:30") },
  ]),
  "new.jsonl": jsonLines([{ id: 3, shop: "south", amount: "7.00", at: at("12:00") }]),
  "payments.jsonl": jsonLines([
    { id: 1, at: at("09:10") },
    { id: 2, at: at("10:45") },
  ]),
});
afterAll(() => project.remove());

beforeAll(async () => {
  await project.text("ingest orders old.jsonl");
  await project.text("run --once");
  expect(await project.json("archive orders --trim")).toMatchObject({ streams: [{ name: "orders", trimmed: true }] });
  await project.text("ingest orders new.jsonl");
  await project.text("ingest payments payments.jsonl");
  expect(await project.json(`advance payments --to ${at("11:00")}`)).toEqual({ frontier: at("11:00") });
  await project.text("run --once");
});

test("status says what is complete, and what holds the rest back", async () => {
  const { jobs, streams } = await project.json("status");
  expect(jobs[0].ranges.map(({ status }: { status: string }) => status)).toEqual(["complete", "provisional"]);
  expect(streams[0]).toMatchObject({ name: "orders", frontier: at("12:00"), accepted: 3, unread: 0 });
  expect(await project.text("status")).toMatch(/Job hourly.*not running.*provisional +\S/s);
});

test("catalog shows both tiers, and the segments when asked", async () => {
  expect(await project.json("catalog orders --accept --partition 0")).toMatchObject({
    ranges: [
      { tier: "archive", rows: 2 },
      { tier: "log", rows: 1 },
    ],
    holes: [],
  });
  expect(await project.text("catalog orders --files")).toMatch(/archive +2\n.*log +1\n.*Segments.*\.parquet/s);
});

test("joins counts, lists, pages and tells a key's story", async () => {
  const { joins } = await project.json("joins paid --summary");
  expect(joins).toMatchObject([{ name: "payment", left: { matched: 1, pending: 1, expired: 1 } }]);
  expect(await project.text("joins paid --summary")).toMatch(/left +1 +1 +1 +33\.3%/);

  const first = await project.json("joins paid --side left --limit 1");
  expect(first.records).toMatchObject([{ key: 2, state: "expired" }]);
  const second = await project.text(`joins paid --side left --format jsonl --after=${first.next}`);
  expect(JSON.parse(second)).toMatchObject({ key: 3, state: "pending" });

  const csv = await project.text("joins paid --join payment --side left --state expired --format csv");
  expect(csv).toMatch(/^join,side,key,time,state,reason,deadline,position,tier,id\npayment,left,2,.*archive,.*\n$/);
  expect(await project.text("joins paid --key 2")).toContain("15m outside the range");
  expect(await project.run("joins paid --key two")).toMatchObject({ status: 2 });
});

test("a re-run, dry or not, of results that are right changes nothing", async () => {
  const range = `--from ${at("09:10")} --to ${at("09:20")}`;
  expect(await project.text(`rerun hourly ${range} --dry-run`)).toContain("Nothing was changed");
  expect(await project.json(`rerun hourly ${range}`)).toMatchObject({
    from: at("09:00"),
    to: at("10:00"),
    added: 0,
    changed: 0,
    removed: 0,
  });
});

test("state takes a key of several columns, each of its own type", async () => {
  expect(await project.json("state seen --key north --key 1")).toEqual({ step: "tally", entries: { amount: "10.00" } });
  expect(await project.text(`state seen --step tally --key north --key 1 --at ${at("08:00")}`)).toContain("nothing");
});

test("rejects lists the calls that threw", async () => {
  expect(await project.text("rejects seen")).toMatch(/tally +.*a refund.*1 reject\./s);
  expect(await project.json("rejects orders --retry")).toEqual({ accepted: 0, rejected: 0 });
});

test("an unmet --require exits with 3, and prints no data", async () => {
  expect(await project.run("query hourly --require complete --json")).toMatchObject({ status: 3, stdout: "" });
  expect((await project.json(`query hourly --require complete --to ${at("12:00")}`)).rows).toHaveLength(1);
});

test.each(["query nothing", "query hourly --from yesterday", "catalog hourly", "rerun orders"])(
  "a wrong name or time exits with 2: %s",
  async (command) => {
    const outcome = await project.run(command);
    expect(outcome).toMatchObject({ status: 2, stdout: "", stderr: expect.stringMatching(/^error: .*\n$/) });
  },
);
