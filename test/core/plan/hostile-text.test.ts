import {
  approxDistinct,
  calendar,
  collect,
  count,
  first,
  job,
  literal,
  previous,
  sql,
  stream,
  t,
  tumbling,
} from "continuum-pipeline";
import { expect, test } from "vitest";
import { columnsOnly, testProject } from "../project.ts";

const texts = [
  "'; SELECT error('run'); --",
  '" OR "1"="1',
  "\\'",
  "$1 ? $x $& $$",
  "a\0b",
  "/* ",
  "%_*",
  "line\nbreak\r",
  "😀\u2028",
  "",
  "null",
];
const names = [
  'a"b',
  "a'b",
  "x; --",
  "a.b",
  "a, b",
  "*",
  "$1",
  "select",
  "constructor",
  "toString",
  "rowid",
  "filename",
  "1",
  " ",
  "a/b~0",
  "[0]",
  "é😀",
  "a\\",
  "$&",
  "value",
];

test("text in a literal, a template or a record stays text", async () => {
  const notes = stream("notes", { columns: { at: t.timestamp(), text: t.string() }, time: "at" });
  const jobs = texts.map((text, at) =>
    job(
      `text${at}`,
      notes
        .where((row) =>
          row.text
            .eq(text)
            .and(row.text.isIn([text]))
            .and(row.text.contains(text)),
        )
        .where((row) => sql`${row.text} = ${text}`)
        .select((row) => ({ text: row.text, bare: text, joined: literal(text).concat(text), raw: sql`${text}` }))
        .groupBy("text", "bare", "joined", "raw")
        .aggregate(() => ({ n: count() })),
    ),
  );
  const project = await testProject({ jobs });
  for (const n of [1, 2]) {
    await project.app.append(
      notes,
      texts.map((text) => ({ at: new Date(n), text })),
    );
    await project.run();
    for (const [at, text] of texts.entries()) {
      expect(await project.app.query(`text${at}`)).toMatchObject([
        { text, bare: text, joined: text + text, raw: text, n },
      ]);
    }
  }
});

test("keys that would run together as text are apart in groups, joins and state", async () => {
  const pairs = stream("pairs", {
    columns: { at: t.timestamp(), a: t.string().nullable(), b: t.string() },
    time: "at",
  });
  const keys = [
    ...texts.flatMap((text) => [
      [`${text}|`, "k"],
      [text, "|k"],
    ]),
    ['","', "k"],
    [null, "|k"],
  ] as const;
  const grouped = job(
    "grouped",
    pairs.groupBy("a", "b").aggregate(() => ({ n: count() })),
  );
  const joined = job("joined", pairs.join("twin", pairs, { on: { a: "a", b: "b" }, within: {} }));
  const tallied = job(
    "tallied",
    pairs.process("tally", {
      key: ["a", "b"],
      columns: { n: t.int() },
      onEvent({ b }, state, emit) {
        state.set(`${b}\0'`, (state.get<number>(`${b}\0'`) ?? 0) + 1);
        emit({ n: state.get<number>(`${b}\0'`) ?? 0 });
      },
    }),
  );
  const project = await testProject({ jobs: [grouped, joined, tallied] });
  for (const n of [1, 2]) {
    await project.app.append(
      pairs,
      keys.map(([a, b]) => ({ at: new Date(n), a, b })),
    );
    await project.run();
    expect((await project.app.query(grouped)).map((row) => row.n)).toEqual(keys.map(() => n));
    expect((await project.app.query(tallied, { from: n })).map((row) => row.n)).toEqual(keys.map(() => n));
    expect(await project.app.query(joined)).toHaveLength(n * (keys.length - 1));
  }
  for (const text of texts) {
    expect((await project.app.joins(joined, { key: [text, "|k"] })).records).toHaveLength(4);
    expect((await project.app.state(tallied, { key: [text, "|k"] })).entries).toEqual({ "|k\0'": 2 });
  }
});

test("a column may have any name, through every kind of step and both tiers", async () => {
  const each = <T>(value: (name: string) => T) => Object.fromEntries(names.map((name) => [name, value(name)]));
  const [time, partner] = ['t"; --', "p'\" --"];
  const columns = each(() => t.string());
  const odd = stream("odd", { columns: { ...columns, nested: t.struct(columns), [time]: t.timestamp() }, time });
  const flow = odd
    .distinct({ by: names, within: "0s" })
    .join(partner, odd, { on: each(String), within: {}, type: "left" })
    .select((row) => each((name) => row[partner].nested[name]))
    .map(columns, (row) => row)
    .process("pass", { key: names, columns, onEvent: (row, _, emit) => emit(row) })
    .window(tumbling("1s"))
    .groupBy(...names.slice(0, 10))
    .aggregate((row) => Object.fromEntries(names.slice(10).map((name) => [name, first(row[name])])))
    .top(1, { by: "*" });
  const project = await testProject({ jobs: [job("named", flow)] });
  const records = [0, 1000].map((ms) => ({ ...each(String), nested: each(String), [time]: new Date(ms) }));
  for (const record of records) {
    await project.app.archive({ trim: true });
    await project.app.append(odd, [record]);
    await project.run();
  }
  expect((await project.app.query(odd)).map(columnsOnly)).toEqual(records);
  expect(await project.app.query("named")).toMatchObject([each(String), each(String)]);
  expect(await project.app.rerun("named")).toMatchObject({ added: 0, changed: 0, removed: 0 });
  expect((await project.app.joins("named", { summary: true })).joins).toMatchObject([
    { name: partner, left: { matched: 2 } },
  ]);
});

test("so it may through unnest, over, a full join, a timer and a row's zone", async () => {
  const [time, partner, list, zone, place] = ['t"; --', "p'\" --", 'l"[1]', "z'; --", 'n"$1'];
  const each = <T>(value: (name: string) => T) => Object.fromEntries(names.map((name) => [name, value(name)]));
  const columns = { ...each(() => t.string()), [zone]: t.string() };
  const odd = stream("odd", { columns: { ...columns, [list]: t.list(t.string()), [time]: t.timestamp() }, time });
  const flow = odd
    .unnest(list, { as: "*'", position: place })
    .over({ by: names, within: "1s" }, (row) => ({ [`${place}'`]: previous(row["*'"]) }))
    .where((row) => row[`${place}'`].eq(texts[0]))
    .join(partner, odd, { on: each(String), within: {}, type: "full", where: (a, b) => a["a'b"].eq(b["a'b"]) })
    .select((row) => ({ ...each((name) => row[partner][name]), [zone]: row[partner][zone] }))
    .process("later", {
      key: [...names, zone],
      columns,
      onEvent: (_, state) => state.setTimer(texts[0], 5),
      onTimer: ({ name, key }, _, emit) => emit({ ...key, value: name }),
    })
    .window(calendar("day", { zone: (row) => row[zone] }))
    .groupBy(...names.slice(0, 10))
    .aggregate((row) => ({ [list]: collect(row.value), [place]: approxDistinct(row["$&"]) }));
  const project = await testProject({ jobs: [job("named", flow)] });
  await project.app.append(odd, [{ ...each(String), [zone]: "UTC", [list]: texts.slice(0, 2), [time]: new Date(0) }]);
  await project.app.advance(odd, 10);
  await project.run();
  expect(await project.app.query("named")).toMatchObject([{ 'a"b': 'a"b', [list]: [texts[0]], [place]: 1 }]);
  expect(await project.app.rerun("named")).toMatchObject({ added: 0, changed: 0, removed: 0 });
});
