import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { debezium, type EraseOptions, stream, t, table } from "continuum-pipeline";
import { expect, test, vi } from "vitest";
import type { Message } from "../../../../core/ports/log.ts";
import { Session } from "../../../../core/sql/session.ts";
import { erasedAmong } from "../../../../core/storage/erased/erased-among.ts";
import { HeadRead } from "../../../../core/storage/source/head/head-read.ts";
import { envelope } from "../../../connectors/debezium/messages.ts";
import { second } from "../../counting.ts";
import { type Project, testProject } from "../../project.ts";

const visits = stream("visits", {
  time: "at",
  columns: {
    at: t.timestamp(),
    id: t.int().nullable(),
    shop: t.string().nullable(),
    price: t.decimal(6, 2).nullable(),
    born: t.timestamp().nullable(),
    friends: t.list(t.int()).nullable(),
    extra: t.json(),
    card: t.struct({ number: t.bigint() }).nullable(),
  },
});

const visit = (fields: object, key?: string): Message => ({ key, value: JSON.stringify({ at: second(1), ...fields }) });
const text = (value: string | Uint8Array, key?: string): Message => ({ key, value });
const tombstone = (key: string): Message => ({ key, value: null });
const email = "ann.lee@example.com";

interface Case {
  readonly where: NonNullable<EraseOptions["where"]>[];
  readonly goes: readonly Message[];
  readonly stays: readonly Message[];
}

const cases: Record<string, Case> = {
  "a short value goes only where the message says whose it is": {
    where: [{ id: "042" }],
    goes: [
      visit({ id: 42 }, "order-1"),
      visit({ id: "42" }, "order-2"),
      visit({ id: 42, price: "free" }),
      text('{"at":"x","id": 42, "shop":"cut sh'),
      text("shop=a&id=42"),
      tombstone('{"id":42}'),
    ],
    stays: [
      visit({ id: 7, price: 42 }, "42"),
      visit({ id: 7, price: "free", shop: "42" }),
      visit({ price: "free", other: { id: 42 } }),
      text('{"id": 421, "price": 42, "shop":"cut sh'),
      text('{"id": 7, "friend": {"id": 42}, "shop":"cut sh'),
      text("paid=42"),
      text("42"),
      tombstone("42"),
    ],
  },
  "a short key counts where the keys are that column": {
    where: [{ id: 42 }],
    goes: [visit({ id: 42 }, "42"), tombstone("42"), text("garbage", "42")],
    stays: [visit({ id: 7 }, "7"), tombstone("7"), tombstone("421"), text("42", "7")],
  },
  "a long value in a field that no column declares goes wherever no other owner is named": {
    where: [{ email: [email, "Ann Lee", "zoe\u0308@example.com"] }],
    goes: [
      visit({ email }),
      visit({ email: "zo\u00eb@example.com" }),
      text("zoe\u0308@example.com!"),
      visit({ email, id: "bad" }),
      visit({ email: [email], id: "bad" }),
      visit({ id: 1 }, email),
      text(`Write to ${email}.`),
      text(JSON.stringify(`1\t${email}\tx`)),
      text("7;Ann Lee;x"),
      { value: "garbage", headers: [["from", `<${email}>`]] },
      tombstone(`user:${email}`),
    ],
    stays: [
      visit({ email: "bob@example.com", referrer: email }),
      visit({ email: `jo${email}` }),
      visit({ id: 1 }),
      text(`Write to jo${email}.`),
      text("7;Joann Leeds;x"),
      tombstone("bob@example.com"),
    ],
  },
  "a list goes if it has the value, whether or not a column declares it": {
    where: [{ cc: email }, { friends: "042" }, { "extra.to": 7 }],
    goes: [
      visit({ cc: ["bob@example.com", email] }),
      visit({ cc: [null, { a: [1] }, 1.5, true, email] }),
      visit({ cc: email }),
      visit({ friends: [1, 42] }),
      visit({ friends: ["bad", "42"] }),
      visit({ extra: { to: ["a", 7] } }),
    ],
    stays: [
      visit({ cc: [`jo${email}`], bcc: [email] }),
      visit({ cc: [[email], { email }] }),
      visit({ cc: JSON.stringify([email]) }),
      visit({ cc: [], friends: [421], id: 42 }),
      visit({ extra: { to: [77], from: [7] } }),
    ],
  },
  "values are compared as their columns' types, and several columns must all match": {
    where: [
      { price: "1.5" },
      { born: "2000-01-01T01:00:00+01:00" },
      { "card.number": 9007199254740993n },
      { shop: "it's", id: [1, 2] },
    ],
    goes: [
      visit({ price: "1.50" }),
      visit({ born: "2000-01-01T00:00:00Z" }),
      visit({ card: { number: "9007199254740993" } }),
      visit({ shop: "it's", id: 2 }),
      text('{"shop":"it\'s","id":1,'),
    ],
    stays: [
      visit({ price: 15 }),
      visit({ card: { number: "9007199254740992" } }),
      visit({ shop: "it's", id: 3 }),
      visit({ id: 1 }),
    ],
  },
};

/** What the live decoder keeps of the log's messages in some offsets, and how many statements that takes once it is warm. */
async function readLive(project: Project, from: number, to: number) {
  const { runtime, streams } = project.internals;
  const topicId = (await project.log.describe("visits"))?.id ?? "";
  const decode = async (end: number) => {
    const read = new HeadRead(runtime, streams[0]);
    const request = { topic: "visits", topicId, partition: 0, from, to: end };
    await read.take("1/0", from, async (into) => (await project.log.read(request, into)).next);
    return read.decode(new AbortController().signal);
  };
  await decode(from);
  const statements = vi.spyOn(Session.prototype, "run");
  const { accepted, rejected, tombstones, dropped } = await decode(to);
  const count = statements.mock.calls.length;
  statements.mockRestore();
  return { kept: accepted + rejected + tombstones, dropped, statements: count };
}

test.each(Object.entries(cases))("%s", async (_, { where, goes, stays }) => {
  const project = await testProject({ streams: [visits], threads: 1 });
  const { app, log } = project;
  const all = [...goes, ...stays];
  const kept = async (): Promise<string[]> => {
    const paths = ((await app.catalog(visits, { files: true })).files ?? []).map(({ rawPath }) => `'${rawPath}'`);
    const rows = await project.internals.task("looking", undefined, ({ sql }) =>
      sql.rows(`SELECT _offset % ${all.length} FROM read_parquet([${paths}]) ORDER BY _offset`),
    );
    return rows.map(([at]) => JSON.stringify(all[Number(at)]));
  };
  const staying = stays.map((message) => JSON.stringify(message));
  await log.append("visits", [all]);
  await project.run();
  await app.archive();
  for (const each of where) await app.erase(visits, { where: each, yes: true });
  expect(await kept(), "in the archive").toEqual(staying);

  await log.append("visits", [all]);
  const live = await readLive(project, all.length, 2 * all.length);
  expect(live, "in a tick").toEqual({ kept: stays.length, dropped: goes.length, statements: 0 });
  await project.run();
  await app.archive();
  expect(await kept(), "in bulk").toEqual([...staying, ...staying]);
  expect((await app.status()).streams[0]?.erased).toMatchObject({ removed: goes.length, dropped: goes.length });
});

test("a mistake is refused, and nothing is remembered", async () => {
  const columns = { email: t.string(), at: t.timestamp() };
  const people = table("people", { columns, key: "email", time: "at" });
  const project = await testProject({ streams: [visits, people], threads: 1 });
  const cy = "cy@example.com";
  const elsewhere = { meta: { "e-mail": cy }, cc: [cy], to: [{ is: cy }], note: `Ask ${cy}.`, seen: { [cy]: 1 } };
  await project.log.append("visits", [[visit({ id: 1, email }), visit(elsewhere, cy)]]);
  const places = "_key, a field whose name has the value, cc, meta.e-mail, part of the text of note, to.0.is.";
  await expect(project.app.erase(visits, { where: { mail: cy } })).rejects.toThrow(`is in: ${places}`);
  await project.log.append("visits", [[visit({ email: "dee@example.com", meta: { from: "eve@example.com" } })]]);
  expect((await project.app.erase(visits, { where: { email: "eve@example.com" } })).unreached.slice(-2)).toEqual([
    { place: "streams", detail: expect.stringContaining('"people" (email)') },
    { place: "mentions", detail: expect.stringContaining(": 1. It is in: meta.from.") },
  ]);
  const file = (name: string, contents: string): string => {
    writeFileSync(join(project.root, name), contents);
    return join(project.root, name);
  };
  const refusals: [EraseOptions, RegExp][] = [
    [{ where: { emial: email } }, /no column "emial".*is in: email.*Its columns are: at, id/s],
    [{ where: { emial: "nobody" } }, /Check the spelling/],
    [{ where: { cc: cy, id: 1 } }, /"cc" is a list/],
    [{ where: { friends: 1, id: 1 } }, /"friends" is a list/],
    [{ where: { id: "4.2" } }, /"id" is of type int, and "4.2" is not/],
    [{ where: { shop: "" } }, /is empty/],
    [{ where: { card: "1" } }, /"card.id"/],
    [{ where: {} }, /Nothing says which/],
    [{ where: { id: 1 }, dryRun: true } as EraseOptions, /dryRun/],
    [{ file: file("a.txt", "1\n") }, /--column/],
    [{ file: file("b.txt", "1\ntwo\n"), column: "id" }, /On line 2: Column "id"/],
    [
      { file: file("c.csv", "name,mail\nAnn,a@b\n"), column: "email" },
      /no column "email". It has: "name", "mail".*that name/s,
    ],
    [{ file: file("total.csv", "name,id\nAnn,1\nBob,2\nTotal,3\n"), column: "id" }, /Line 4 looks like a total/],
    [{ file: file("d.csv", "id\n"), column: "id" }, /no values/],
    [{ file: file("e.jsonl", '{"id":1}\n{"id":2\n'), column: "id" }, /On line 2: It is not valid JSON/],
  ];
  for (const [options, message] of refusals)
    await expect(project.app.erase(visits, { ...options, yes: true })).rejects.toThrow(message);
  expect((await project.app.status()).streams[0]?.erased).toBeUndefined();

  const lists: [string, string, string[]][] = [
    ["f.txt", `\ufeff${email} \r\n\r\nbob@example.com\r\n`, ["email"]],
    ["g.csv", `Requests\n\nName;E-mail\nAnn;${email}\nBob;bob@example.com\n`, ["email"]],
    ["h.jsonl", `"${email}"\n"bob@example.com"\n`, ["email"]],
    ["i.json", JSON.stringify([email, "bob@example.com"], null, 2), ["email"]],
    ["j.csv", `id,email\n1,${email}\n2,${email}\n`, ["id", "email"]],
  ];
  for (const [name, contents, column] of lists) {
    const report = await project.app.erase(visits, { file: file(name, contents), column });
    expect(report, name).toMatchObject({ dryRun: true, values: 2, unmatched: 1, unread: 1 });
  }
});

test("a table's row loses every version if its latest value is erased, so that no older one comes back", async () => {
  const columns = { id: t.int(), at: t.timestamp(), owner: t.string() };
  const devices = table("devices", { columns, key: "id", time: "at" });
  const project = await testProject({ streams: [devices], threads: 1 });
  const version = (id: number, at: number, owner: string) => ({ id, at: second(at), owner });
  await project.app.append(devices, [
    version(1, 1, "maiden name"),
    version(1, 2, "ann"),
    version(2, 1, "ann"),
    version(2, 2, "bob"),
    version(3, 1, "ann"),
    version(4, 1, "cy"),
  ]);
  await project.log.append("devices", [[tombstone("3")]]);
  await project.run();
  const report = await project.app.erase(devices, { where: { owner: "ann" }, yes: true });
  expect(report).toMatchObject({ records: 5, keys: 2 });
  await project.app.erase(devices, { where: { id: 4 }, yes: true });
  await project.app.append(devices, [version(1, 3, "married name")]);
  await project.log.append("devices", [[tombstone("4")]]);
  await project.run();
  expect(await project.app.query(devices)).toMatchObject([{ id: 2, owner: "bob" }]);
  expect((await project.app.status()).streams[0]).toMatchObject({ accepted: 1, erased: { dropped: 2 } });
});

test("a list column is searched without raw messages, in a table's latest versions and in results", async () => {
  const columns = { id: t.int(), at: t.timestamp(), cc: t.list(t.string()), also: t.json() };
  const threads = table("threads", { columns, key: "id", time: "at", archive: { raw: false } });
  const project = await testProject({ streams: [threads], threads: 1 });
  const version = (id: number, at: number, cc: string[], also: string[] = []) => ({ id, at: second(at), cc, also });
  const versions = [version(1, 1, ["bob"]), version(1, 2, ["bob", email, "cy"]), version(2, 1, [email])];
  await project.app.append(threads, [...versions, version(2, 2, []), version(3, 1, [], [email])]);
  await project.run();
  await project.app.archive({ trim: true });
  const report = await project.app.erase(threads, { where: { cc: email }, yes: true });
  expect(report).toMatchObject({ records: 3, keys: 1 });
  expect(report.unreached.at(-1)?.detail).toContain("It is in: also.");
  expect(await project.app.erase(threads, { where: { also: email }, yes: true })).toMatchObject({ records: 1 });
  expect(await project.app.query(threads)).toMatchObject([{ id: 2 }]);

  const rows = `(FROM (VALUES (1, ['bob', '${email}'], '[]'::JSON), (2, ['bob'], '[]'), (3, [], '["${email}"]')) AS _(n, cc, also))`;
  const carrying = await project.internals.task("looking", undefined, async (task) =>
    task.sql.numbers(`SELECT n FROM ${await erasedAmong(task, await task.snapshot(), threads.spec, rows)} ORDER BY n`),
  );
  expect(carrying).toEqual([[1], [3]]);
});

test("a database's changes are erased by a field that the table doesn't declare, with their deletes", async () => {
  const columns = { id: t.int(), at: t.timestamp().fromTimestamp() };
  const accounts = table("accounts", { columns, key: "id", time: "at", format: debezium() });
  const project = await testProject({ streams: [accounts], threads: 1 });
  const change = (op: string, id: number, images: object): Message => ({
    key: JSON.stringify({ id }),
    value: JSON.stringify(envelope(op, images)),
  });
  const changes = [
    change("r", 1, { after: { id: 1, email } }),
    change("r", 2, { after: { id: 2, email: "bob@example.com" } }),
    change("d", 1, { before: { id: 1, email } }),
    tombstone('{"id":1}'),
  ];
  await project.log.append("accounts", [changes]);
  await project.run();
  await project.app.archive();
  const report = await project.app.erase(accounts, { where: { email }, yes: true });
  expect(report).toMatchObject({ records: 3, keys: 1 });
  expect(report.unreached.map(({ place }) => place)).not.toContain("mentions");
  await project.log.append("accounts", [[change("c", 3, { after: { id: 3, email } })]]);
  project.internals.ticksFirst = true;
  await project.run();
  expect(await project.app.query(accounts)).toMatchObject([{ id: 2 }]);
});
