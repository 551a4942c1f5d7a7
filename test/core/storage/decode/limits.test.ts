import { type Column, count, decoder, hopping, job, stream, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { limits } from "../../../../core/base/limits.ts";
import { testProject } from "../../project.ts";
import { events, outcomes, read, send } from "./reading.ts";

const says = (text: string) => expect.stringContaining(text);

test.each(["json", "decoder"])("an oversized message is a reject that is still archived: %s", async (kind) => {
  const format = kind === "json" ? "json" : decoder((bytes) => JSON.parse(String(bytes)));
  const project = await testProject({ streams: [events({ n: t.int() }, { format })] });
  const sized = (bytes: number) => `{"n":1,"pad":"${"x".repeat(bytes - 16)}"}`;
  await send(project, [sized(limits.recordBytesMax), sized(limits.recordBytesMax + 1), '{"n":2}']);
  await project.run();
  await project.app.archive({ trim: true });
  await project.reopen({ loseCache: true });
  expect(await outcomes(project, 3)).toEqual([{ n: 1 }, says(`the limit is ${limits.recordBytesMax}`), { n: 2 }]);
  const [reject] = (await project.app.rejects("events")).rejects;
  expect(reject && "value" in reject && reject.value.length).toBe(limits.recordBytesMax + 1);
});

test("columns work up to their limit, and are refused past it", { timeout: 300_000 }, async () => {
  const wide = <T>(length: number, value: (at: number) => T) =>
    Object.fromEntries(Array.from({ length }, (_, at) => [`c${at}`, value(at)]));
  const row = wide(limits.columnsMax - 1, (at) => at);
  const messages = [JSON.stringify(row)];
  expect(await read(wide(limits.columnsMax - 1, t.int), messages)).toEqual([row]);
  expect(() => events(wide(limits.columnsMax, t.int))).toThrow(/1001 columns\. Keep to 1000/);
});

test("nesting works up to its limit, and is refused past it", async () => {
  const type = (depth: number): Column =>
    depth === 0 ? t.int() : depth % 4 ? t.struct({ a: type(depth - 1) }) : t.list(type(depth - 1));
  const value = (depth: number, leaf: number): unknown =>
    depth === 0 ? leaf : depth % 4 ? { a: value(depth - 1, leaf) } : [value(depth - 1, leaf)];
  const rows = [1, 1.5].map((leaf) => ({ v: value(limits.nestingMax, leaf) }));
  const messages = rows.map((row) => JSON.stringify(row));
  expect(await read({ v: type(limits.nestingMax) }, messages)).toEqual([rows[0], says('Column "v')]);
  expect(() => events({ v: type(limits.nestingMax + 1) })).toThrow(/nests over 16 deep\. Use t\.json/);
});

test("a hopping window is refused past its windows per record", () => {
  expect(hopping("10s", "1ms")).toBeDefined();
  expect(() => hopping("1d", "1s")).toThrow(/86400 windows\. Use a longer step/);
});

const columns = { key: t.string(), at: t.timestamp() };
const [left, right] = [stream("left", { columns, time: "at" }), stream("right", { columns, time: "at" })];
const start = Date.parse("2026-01-01");
const rows = (length: number, apartMs = 0) =>
  Array.from({ length }, (_, index) => ({ key: "hot", at: start + index * apartMs }));
function joining(pick: "all" | "latest" = "all") {
  const joined = left.join("partner", right, { on: { key: "key" }, within: { after: "10s" }, pick });
  return testProject({
    jobs: [
      job(
        "pairs",
        joined.window(tumbling("1d")).aggregate(() => ({ pairs: count() })),
      ),
    ],
  });
}
const tooMany = /join "partner".*"hot".*over 10000 partners.*pick/;

test("a hot key is stopped before its billions of pairs are built, unless one partner is picked", async () => {
  const [all, latest] = [await joining(), await joining("latest")];
  for (const { app } of [all, latest]) for (const side of [left, right]) await app.append(side, rows(50_000));
  await expect(all.run()).rejects.toThrow(tooMany);
  await latest.run();
  expect(await latest.app.query("pairs")).toMatchObject([{ pairs: 50_000 }]);
});

test("the limit counts the partners in range, as they arrive too", async () => {
  const project = await joining();
  await project.app.append(left, rows(1));
  await project.app.append(right, rows(15_000, 1).slice(1));
  await project.run();
  expect(await project.app.query("pairs")).toMatchObject([{ pairs: limits.partnersMax }]);
  await project.app.append(right, rows(1));
  await expect(project.run()).rejects.toThrow(tooMany);
});
