import { type Column, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { read } from "./reading.ts";

const says = (text: string) => expect.stringContaining(text);
const at = (iso: string) => new Date(iso);
const quoted = (...texts: string[]) => texts.map((text) => JSON.stringify(text));
const deep = (levels: number) => "[".repeat(levels) + "]".repeat(levels);
const ten = at("2024-01-01T10:00:00Z");

const cases: [name: string, column: Column, accepted: Record<string, unknown>, rejected: string[]][] = [
  [
    "int",
    t.int(),
    { "2.0": 2, "1e2": 100, '"7"': 7, "-9007199254740991": -9007199254740991 },
    ["1.5", "true", "9007199254740992", "1e400", "1e-400", "1.0000000000000000001", "9007199254740991.4", '""', "NaN"],
  ],
  [
    "bigint",
    t.bigint(),
    { "9223372036854775807": 2n ** 63n - 1n, '"-9223372036854775808"': -(2n ** 63n) },
    ["9223372036854775808", "9007199254740993.0", "1e18", '"0x10"'],
  ],
  ["float", t.float(), { "0.1": 0.1, '"2.5"': 2.5 }, ["1e400", "NaN", "-Infinity", "true", '"1_000"', '""', "[1]"]],
  [
    "decimal",
    t.decimal(20, 2),
    {
      "0.10": "0.10",
      '"123456789012345678.91"': "123456789012345678.91",
      "1.5e1": "15.00",
      "0.100000000000000000": "0.10",
    },
    ["0.105", "0.10000000000000000001", "10000000000000001.0", "1e400", '"1e-400"', "1e19", '"1,5"', "true"],
  ],
  [
    "string",
    t.string(),
    { '"a\\u0000b"': "a\0b", "12": "12", '"true"': "true" },
    ["true", "1.50", "{}", deep(200_000)],
  ],
  ["boolean", t.boolean(), { true: true, '"false"': false }, ["1", '"yes"']],
  [
    "json",
    t.json(),
    { '{"a":["NaN",9007199254740993]}': { a: ["NaN", "9007199254740993"] }, [deep(128)]: JSON.parse(deep(128)) },
    ["[NaN]", "-inf", '{"a":1e400}', deep(129), deep(200_000)],
  ],
  ["list", t.list(t.int()), { "[]": [], "[1,2.0]": [1, 2] }, ["[1,null]", "[1.5]", "1", "[1.0000000000000000001]"]],
  [
    "timestamp",
    t.timestamp(),
    Object.fromEntries(
      [
        ...quoted("2024-01-01T10:00:00.000Z", "2024-01-01 10:00", "2024-01-01t10:00:00,0z", "2024-01-01 10:00:00 UTC"),
        ...quoted("2024-01-01 11:00:00 +0100", "2024-01-01T04:30:00.0009-05:30"),
        ...["1704103200", "1704103200.0", "1704103200000", "1704103200000000", "1704103200000000000"],
      ].map((text) => [text, ten]),
    ),
    [
      ...quoted("2024-02-30T00:00:00Z", "2024-01-01T24:00:00Z", "2024-01-01 24:00:00", "2024-01-01T10:00:00Zjunk"),
      ...quoted("2024-01-01T10:00:00+99:00", "2024-01-01 10:00:00 IST", "2024-01-01 (BC)", "01/02/2024", "infinity"),
      ...["20240101", "0", "17041032000", "1e400", "true"],
    ],
  ],
  [
    "timestamp with a unit",
    t.timestamp({ unit: "s" }),
    { "0": new Date(0), "-1.5": new Date(-1500) },
    ["1704103200000"],
  ],
  [
    "timestamp with a format",
    t.timestamp({ format: "%Y%m%d%H" }),
    { "2024010110": ten, '"2024-01-01T10:00:00Z"': ten },
    ["2024130110", "2024010124", '"epoch"', '"infinity"'],
  ],
  [
    "timestamp with a zone",
    t.timestamp({ format: "%d/%m/%Y %H:%M", zone: "Europe/Berlin" }),
    {
      '"01/01/2024 11:00"': ten,
      '"2024-01-01 11:00"': ten,
      '"2024-01-01T10:00Z"': ten,
      '"27/10/2024 02:30"': at("2024-10-27T01:30:00Z"),
    },
    quoted("31/03/2024 02:30", "30/02/2024 10:00", "01/01/2024 11:00 x"),
  ],
];

test.each(cases)(
  "a value fits a column exactly, or the reject names the column: %s",
  async (_, v, accepted, rejected) => {
    const texts = [...Object.keys(accepted), ...rejected];
    const found = await read(
      { v: v.nullable() },
      texts.map((text) => `{"v":${text}}`),
    );
    const expected = [...Object.values(accepted).map((v) => ({ v })), ...rejected.map(() => says('Column "v" is'))];
    for (const [index, text] of texts.entries()) expect.soft(found[index], text.slice(0, 60)).toEqual(expected[index]);
  },
);

test("a message that is not one JSON object says why, and its neighbours are read", async () => {
  const messages: [string | Buffer | null, unknown][] = [
    ['{"v":"a","other":1,"other":2}', { v: "a" }],
    ['{"v":"a","v":"b"}', says('"v" is given twice')],
    ['{"v":null,"\\u0076":"b"}', says('"v" is given twice')],
    ['{"v":"v","w":{"v":1}}', { v: "v" }],
    ['{"w":"\\ud83d\\ude00","v":"\\ud800"}', says('surrogate pair, in the field "v"')],
    [Buffer.from('{"w":"a","v":"caf\xe9"}', "latin1"), says('not UTF-8 text, in the field "v"')],
    ['\ufeff{"v":"a"}', says("byte-order mark")],
    ['{"v":"a\0"}', says("not valid JSON")],
    ["\0\0\0\0\x01a", says("avro()")],
    ["[".repeat(500_000), says("not valid JSON")],
    [`{"other":${deep(200_000)},"v":"a"}`, { v: "a" }],
    ["[1]", says("not a JSON object")],
    ["null", says("not a JSON object")],
    ["", says("empty")],
    [null, undefined],
  ];
  const found = await read(
    { v: t.string().nullable() },
    messages.map(([value]) => value),
  );
  expect(found).toEqual(messages.map(([, outcome]) => outcome));
});

test("columns come from nested fields, and from names that SQL can't tell apart", async () => {
  const columns = {
    id: t.int().from("user", "id"),
    a: t.int(),
    upper: t.int().from("A"),
    blank: t.int().from(""),
    odd: t.int().from("a/b~'\"*"),
    box: t.struct({ n: t.int() }).nullable(),
  };
  const rest = `"a":1,"A":2,"":3,"a/b~'\\"*":4`;
  const users = [
    '{"id":5},"box":{"n":6}',
    '{"id":5,"id":6}',
    '{"id":5},"box":{"n":1,"n":2}',
    '{"id":5},"box":{"n":0.5}',
    "7",
  ];
  expect(await read(columns, [...users.map((user) => `{${rest},"user":${user}}`), "{"])).toEqual([
    { id: 5, a: 1, upper: 2, blank: 3, odd: 4, box: { n: 6 } },
    says('"user.id" is given twice'),
    says('"box.n" is given twice'),
    says('Column "box.n" is int'),
    says('Column "id" is missing'),
    says("not valid JSON"),
  ]);
});

test("a key or header that can't be read is a reject, and never a null", async () => {
  const columns = {
    key: t.string().fromKey().nullable(),
    id: t.int().fromKey("id").nullable(),
    hops: t.int().fromHeader("hops").nullable(),
    tags: t.list(t.string()).fromHeader("tags").nullable(),
  };
  const binary = Buffer.of(0xff);
  expect(
    await read(columns, [
      {
        value: "{}",
        key: '{"id":1}',
        headers: [
          ["hops", "1"],
          ["hops", "2"],
          ["tags", '["a"]'],
          ["other", binary],
        ],
      },
      { value: "{}" },
      { value: "{}", key: binary },
      { value: "{}", key: "plain" },
      { value: "{}", headers: [["hops", binary]] },
      { value: "{}", headers: [["hops", "1.5"]] },
      { value: "{}", headers: [["tags", "["]] },
    ]),
  ).toEqual([
    { key: '{"id":1}', id: 1, hops: 2, tags: ["a"] },
    { key: null, id: null, hops: null, tags: null },
    ...["key", "id", "hops", "hops", "tags"].map((name) => says(`Column "${name}"`)),
  ]);
});

test.each(["%Q", "%Y-%m-%d %", "yyyy-MM-dd", "%H:%M", "%Y-%m-%d %H:%m", "%Y-%m-%d %I:%M", ""])(
  "the time format %j is refused before anything is read",
  (format) => expect(() => t.timestamp({ format })).toThrow(/The time format/),
);
