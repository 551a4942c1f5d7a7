import { job, stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { fitRejects } from "../../../core/serving/reports/reject-cuts.ts";
import { testProject } from "../../core/project.ts";
import { hour } from "./shop.ts";

const notes = stream("notes", { columns: { key: t.string(), text: t.string(), at: t.timestamp() }, time: "at" });
const note = (n, text, key = `k${n}`) => ({ key, text, at: hour(n) });
const several = (length, make) => Array.from({ length }, (_, n) => make(n));

/** Gives each reply with its size. */
async function served(app) {
  const { url } = await app.serve({ port: 0 });
  return async (path) => {
    const reply = await fetch(url + path);
    const text = await reply.text();
    return { status: reply.status, bytes: Buffer.byteLength(text), ...JSON.parse(text) };
  };
}

test("a stream's large rejects are cut to fit one reply, from either tier, and each can be had whole", async () => {
  const project = await testProject({ streams: [notes] });
  // JSON spells each of these bytes with six.
  const values = [...several(20, (n) => Buffer.alloc(500_000, n % 8)), Buffer.from("small")];
  await project.log.append("notes", [values.map((value) => ({ value }))]);
  await project.run();
  const ask = await served(project.app);
  const expectBounded = async () => {
    const { bytes, total, rejects } = await ask("/v1/streams/notes/rejects");
    expect(bytes).toBeLessThanOrEqual(limits.pageBytesMax);
    expect([total, rejects.length]).toEqual([21, 21]);
    expect(rejects.at(-1)).toMatchObject({ value: "small" });
    expect(rejects.map(({ cut }) => cut?.bytes)).toEqual([...several(20, () => ({ value: 500_000 })), undefined]);
    const start = Buffer.from(rejects[3].valueBase64, "base64");
    expect(start.length > 1000 && start.equals(values[3].subarray(0, start.length))).toBe(true);
    const [whole] = (await ask(`/v1/streams/notes/rejects?whole=${rejects[3].cut.whole}`)).rejects;
    expect([whole.offset, whole.cut, whole.valueBase64 === values[3].toString("base64")]).toEqual([
      "3",
      undefined,
      true,
    ]);
  };
  await expectBounded();
  await project.app.archive({ trim: true });
  await expectBounded();
  expect((await project.app.rejects(notes)).rejects.map(({ value }) => value.length)).toEqual(
    values.map(({ length }) => length),
  );
  for (const name of ["0_0_99", "x'"]) expect((await ask(`/v1/streams/notes/rejects?whole=${name}`)).status).toBe(404);
});

test("a job's records and reasons are cut too, and only over HTTP", async () => {
  const failing = job(
    "failing",
    notes.filter(({ text }) => {
      throw new Error(text);
    }),
  );
  const project = await testProject({ jobs: [failing] });
  const text = "é".repeat(600_000);
  await project.app.append(notes, [...several(8, (n) => note(n, text)), note(9, "small")]);
  await project.run();
  const ask = await served(project.app);
  const { rejects: wholes } = await project.app.rejects(failing);
  expect(wholes[0].record.text === text).toBe(true);
  const { bytes, rejects } = await ask("/v1/jobs/failing/rejects");
  expect(bytes).toBeLessThanOrEqual(limits.pageBytesMax);
  expect(rejects.at(-1)).toEqual(wholes.at(-1));
  expect(rejects[2].record.slice(0, 22)).toBe('{"key":"k2","text":"éé');
  expect(rejects[2].cut.bytes.record).toBe(Buffer.byteLength(JSON.stringify(wholes[2].record)));
  const [whole] = (await ask(`/v1/jobs/failing/rejects?whole=${rejects[2].cut.whole}`)).rejects;
  expect(JSON.stringify(whole) === JSON.stringify(wholes[2])).toBe(true);
});

test("whatever rejects a reply is given, it fits", () => {
  const long = "\u0001".repeat(3000);
  const reject = { id: long, time: hour(0).toISOString(), step: "sink a", reason: long, record: { long } };
  const fitted = fitRejects(several(1000, () => reject));
  expect(Buffer.byteLength(JSON.stringify({ total: 1000, rejects: fitted }))).toBeLessThanOrEqual(limits.pageBytesMax);
  expect(fitted[0].cut.bytes).toEqual({ id: 3000, reason: 3000, record: JSON.stringify({ long }).length });
  expect(fitRejects([reject])).toEqual([reject]);
});

test("rows end a page by their size as JSON, and a key's story past that size is refused", async () => {
  const others = stream("others", { columns: { key: t.string(), at: t.timestamp() }, time: "at" });
  const joined = job("joined", notes.join("other", others, { on: { key: "key" }, within: { after: "1h" } }));
  const project = await testProject({ jobs: [joined] });
  await project.app.append(
    notes,
    several(30, (n) => note(n, "\u0001".repeat(100_000), "k")),
  );
  await project.run();
  const ask = await served(project.app);
  const page = await ask("/v1/streams/notes/rows");
  expect([page.rows.length, typeof page.next]).toEqual([Math.ceil(limits.pageBytesMax / 600_000), "string"]);
  expect(await ask("/v1/jobs/joined/joins?key=k")).toMatchObject({
    status: 422,
    error: { problem: expect.stringMatching(/over 8 MiB/), remedy: expect.stringMatching(/"limit"/) },
  });
  expect((await ask("/v1/jobs/joined/joins?key=k&limit=2")).records).toHaveLength(2);
  expect((await project.app.joins(joined, { key: "k" })).records).toHaveLength(30);
});
