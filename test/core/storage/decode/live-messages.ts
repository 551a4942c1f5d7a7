import { type Column, t } from "continuum-pipeline";
import fc from "fast-check";
import { type DataType, originOf, type Schema } from "../../../../core/base/schema/data-type.ts";

// Random columns, and messages for them. Values are made as JSON text, so that each keeps its spelling.

export interface Sent {
  readonly value: Buffer | null;
  readonly key: Buffer | null;
  readonly headers: readonly (readonly [string, Buffer | null])[];
  readonly loggedAt: number;
}

/** How often a value or an object is odd, for each 100 that are common. With 0, all are common. */
export type Oddness = number;

type Texts = fc.Arbitrary<string>;
const quoted = (text: string): string => JSON.stringify(text);
const orQuoted = (texts: Texts): Texts => fc.oneof(texts, texts.map(quoted));
const matching = (pattern: RegExp): Texts => fc.stringMatching(pattern);
const words = (list: string): Texts => fc.constantFrom(...list.split(" "));
const joined = (...parts: Texts[]): Texts => fc.tuple(...parts).map((texts) => texts.join(""));
const mostly = <T>(common: fc.Arbitrary<T>, odd: fc.Arbitrary<T>, oddness: Oddness): fc.Arbitrary<T> =>
  oddness === 0 ? common : fc.oneof({ arbitrary: common, weight: 100 }, { arbitrary: odd, weight: Math.ceil(oddness) });

export const scalarColumns: Record<string, Column> = {
  string: t.string(),
  int: t.int(),
  bigint: t.bigint(),
  float: t.float(),
  boolean: t.boolean(),
  json: t.json(),
  "decimal(18, 2)": t.decimal(18, 2),
  "decimal(38, 20)": t.decimal(38, 20),
  "decimal(8, 8)": t.decimal(8, 8),
  "decimal(9, 8)": t.decimal(9, 8),
  "decimal(4, 0)": t.decimal(4, 0),
  timestamp: t.timestamp(),
  "timestamp in s": t.timestamp({ unit: "s" }),
  "timestamp in ms": t.timestamp({ unit: "ms" }),
  "timestamp in us": t.timestamp({ unit: "us" }),
  "timestamp in ns": t.timestamp({ unit: "ns" }),
  "timestamp in a zone": t.timestamp({ zone: "Europe/Berlin" }),
};

const names = fc.constantFrom("a", "b", "c", "A", "0", "é", 'x"/~', "Aa", "BB", "long name");
const maybeNullable = (columns: fc.Arbitrary<Column>): fc.Arbitrary<Column> =>
  fc.tuple(columns, fc.boolean()).map(([column, isNullable]) => (isNullable ? column.nullable() : column));
const named = (columns: fc.Arbitrary<Column>, maxLength: number): fc.Arbitrary<Record<string, Column>> =>
  fc
    .uniqueArray(fc.tuple(names, columns), { minLength: 1, maxLength, selector: ([name]) => name.toLowerCase() })
    .map(Object.fromEntries);

function columnOfDepth(depth: number): fc.Arbitrary<Column> {
  const scalar = fc.constantFrom(...Object.values(scalarColumns));
  if (depth === 0) return maybeNullable(scalar);
  const inner = columnOfDepth(depth - 1);
  return maybeNullable(fc.oneof(scalar, scalar, scalar, inner.map(t.list), named(inner, 2).map(t.struct)));
}

const path = fc.tuple(fc.oneof(names, fc.constant("")), fc.array(names, { maxLength: 2 }));
const placedColumn = columnOfDepth(2).chain((column) =>
  fc.oneof(
    { arbitrary: fc.constant(column), weight: 3 },
    { arbitrary: path.map(([top, rest]) => column.from(top, ...rest)), weight: 2 },
    fc.array(names, { maxLength: 2 }).map((steps) => column.fromKey(...steps)),
    names.map((name) => column.fromHeader(name)),
  ),
);
export const randomColumns = named(placedColumn, 4);

const escapeAll = (text: string): string =>
  `"${text.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)}"`;
const spelt = (texts: Texts): Texts => fc.oneof({ arbitrary: texts.map(quoted), weight: 4 }, texts.map(escapeAll));
const strings = fc.oneof(
  spelt(fc.string({ unit: "binary", maxLength: 4 })),
  spelt(fc.string({ unit: "binary-ascii", maxLength: 6 })),
  spelt(words("true null {} [1] 1.5 é😀 \\u001f \ufeffa NaN")),
  fc.constant('"a\\/b"'),
);
const doubles = fc.oneof(
  fc.double({ noNaN: true, min: -1e99, max: 1e99 }).map(String),
  fc.tuple(fc.integer(), fc.nat(60)).map(([whole, power]) => String(whole / 2 ** power)),
  matching(/^-?(0|[1-9][0-9]{0,3})(\.[0-9]{1,4})?([eE][-+]?[0-2]?[0-9])?$/),
);
const instants = fc.integer({ min: 1e11, max: 1e13 - 1 });
const zones = words("Z Z +00:00 +02:00 -0530 +01 -23:59");
const fractions = matching(/^(\.[0-9]{1,9})?$/);
const clockTimes = fc
  .tuple(fc.oneof(instants, fc.integer({ min: -6e13, max: 2.5e14 })), fc.constantFrom("T", " "))
  .map(([ms, gap]) => new Date(ms).toISOString().slice(0, 19).replace("T", gap));
const space = fc.constantFrom("", "", "", " ", "\n\t", "\r\n  ");

const oddNumbers = fc.oneof(
  matching(/^-?(0|[1-9][0-9]{0,21})(\.[0-9]{1,12})?$/),
  matching(/^-?(0|[1-9][0-9]{0,16})\.0{1,20}[0-9]?$/),
  matching(/^-?0\.0{0,9}[0-9]{1,16}$/),
  matching(/^-?[0-9](\.[0-9]{1,15})?[eE][-+]?[01]?[0-9]$/),
  matching(/^[-+ ]?0{0,2}[0-9]{0,3}[._]?[0-9]{0,3}([eE][-+]?[0-9]{0,3})? ?$/),
  doubles,
  words("0 -0 -0.0 0e999 1e-400 1e400 5e-324 1e15 1e21 0x10 0E-8 99999999 100000000 9999999999 10000000000"),
  words("9007199254740991 9007199254740992 -9007199254740992 9223372036854775807 9223372036854775808"),
  words("-9223372036854775808 -9223372036854775809 253402300799999 253402300800000 -62135596800 -62135596801"),
  words(`NaN nan Infinity -Infinity -inf INF nil 1${"0".repeat(400)}`),
);
export const oddTimes = joined(
  words("0000 0001 1500 1900 1969 2000 2023 2024 9999"),
  words("-01-01 -02-28 -02-29 -02-30 -04-31 -12-31 -12-31 -13-01 -00-00 -1-1"),
  fc.oneof(
    fc.constant(""),
    ...Array<Texts>(4).fill(
      joined(
        fc.constantFrom("T", "T", "T", " ", "t"),
        words("00:00 23:59 00:00:00 23:59:59 12:30:15 24:00:00 10:60:00 23:59:60 1:00:00"),
        fc.oneof(fractions, matching(/^([.,][09]{0,11})?$/)),
        fc.oneof(zones, fc.constantFrom("", "", "z", " UTC", "+24:00", " +01:00", "+1", "Z\n")),
      ),
    ),
  ),
);
export const oddValues = fc.oneof(
  { arbitrary: orQuoted(oddNumbers), weight: 6 },
  { arbitrary: oddTimes.map(quoted), weight: 2 },
  strings,
  orQuoted(words('null true false TRUE [] {} [1,] {"a":1,} [,] [null] [[7]] {"a":1,"a":2} word')),
  words('"" "\\ud800" "\\udc00\\ud800" "\\x" "\\u12" "\t" "\\"1.2345678901234567"'),
);

function objectOf(fields: readonly (readonly [string, Texts, boolean])[], oddness: Oddness): Texts {
  const member = (name: Texts, value: Texts): Texts =>
    joined(space, spelt(name), space, fc.constant(":"), space, value);
  const members = fields.map(([name, value, isOptional]) => {
    const given = member(fc.constant(name), value);
    const common = isOptional ? fc.oneof({ arbitrary: given, weight: 4 }, fc.constant("")) : given;
    return mostly(common, fc.oneof(fc.constant(""), joined(given, fc.constant(","), given)), oddness / 4);
  });
  // An extra field may hold a long number under a wanted name, which the SQL decoder takes for the wanted one's.
  const lookalike = member(names, fc.constant("1.2345678901234567")).map((text) => `{${text}}`);
  const extraValue = fc.oneof(strings, doubles, words('NaN [1,{"z":null}] {"z":1,"z":2}'));
  const extra = member(words("extra more"), mostly(extraValue, fc.oneof(oddValues, lookalike), oddness));
  return fc
    .tuple(fc.tuple(...members), fc.array(extra, { maxLength: 1 }), fc.nat(), space)
    .map(([wanted, extras, turn, gap]) => {
      const all = [...wanted, ...extras].filter(Boolean);
      const first = turn % (all.length + 1);
      return `{${[...all.slice(first), ...all.slice(0, first)]}${gap}}`;
    });
}

function commonTimes(type: DataType & { kind: "timestamp" }): Texts {
  const iso = joined(clockTimes, fractions, type.zone ? zones : fc.oneof(zones, fc.constant("")));
  const epochs = {
    s: joined(
      instants.map((ms) => String(ms).slice(0, -3)),
      matching(/^(\.[0-9]{1,6})?$/),
    ),
    ms: instants.map(String),
    us: joined(instants.map(String), matching(/^[0-9]{3}$/)),
    ns: joined(instants.map(String), matching(/^[0-9]{6}$/)),
  };
  return fc.oneof(iso.map(quoted), orQuoted(type.unit ? epochs[type.unit] : fc.oneof(...Object.values(epochs))));
}

function commonDecimals(precision: number, scale: number): Texts {
  const upTo = (digits: number, places: number): Texts => {
    const whole = digits === 0 ? "0" : `(0|[1-9][0-9]{0,${digits - 1}})`;
    return matching(new RegExp(`^-?${whole}${places === 0 ? "" : `(\\.[0-9]{1,${places}})?`}$`));
  };
  const digits = precision - scale;
  // A tiny number is doubtful for a type with no digits before the point.
  const numbers = upTo(Math.min(digits, 7), Math.min(scale, digits === 0 ? 4 : 8));
  return fc.oneof(upTo(digits, scale).map(quoted), numbers);
}

function commonValues(type: DataType, oddness: Oddness): Texts {
  const listOf = (items: Texts): Texts => fc.array(joined(space, items), { maxLength: 3 }).map((all) => `[${all}]`);
  switch (type.kind) {
    case "string":
      return fc.oneof(strings, strings, fc.bigInt().map(String));
    case "int":
      return orQuoted(fc.oneof(fc.maxSafeInteger().map(String), joined(fc.integer().map(String), words(".0 .00"))));
    case "bigint":
      return orQuoted(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map(String));
    case "float":
      return orQuoted(doubles);
    case "boolean":
      return orQuoted(words("true false"));
    case "decimal":
      return commonDecimals(type.precision, type.scale);
    case "timestamp":
      return commonTimes(type);
    case "json": {
      const leaf = mostly(fc.oneof(strings, doubles, words("true false")), oddValues, oddness);
      return fc.oneof(leaf, listOf(leaf), joined(fc.constant("{ "), strings, words(":"), listOf(leaf), words("}")));
    }
    case "list":
      return listOf(valuesOf(type.item, oddness));
    case "struct":
      return objectOf(
        Object.entries(type.fields).map(([name, field]) => [name, valuesOf(field, oddness), field.nullable]),
        oddness,
      );
  }
}

function valuesOf(type: DataType, oddness: Oddness): Texts {
  const odd = type.kind === "timestamp" ? fc.oneof(oddValues, oddTimes.map(quoted)) : oddValues;
  const values = mostly(commonValues(type, oddness), odd, oddness);
  return type.nullable ? fc.oneof({ arbitrary: values, weight: 9 }, fc.constant("null")) : values;
}

interface Placed {
  readonly path: readonly string[];
  readonly type: DataType;
}

/** A document with each column at its path. Where paths clash, one of the columns has its way. */
function documentOf(columns: readonly Placed[], oddness: Oddness): Texts {
  const here = columns.filter(({ path }) => path.length === 0).map(({ type }) => valuesOf(type, oddness));
  const tops = new Set(columns.flatMap(({ path }) => path.slice(0, 1)));
  if (here.length > 0 && tops.size === 0) return fc.oneof(...here);
  const fields = [...tops].map((top) => {
    const inside = columns
      .filter(({ path }) => path[0] === top)
      .map(({ path, type }) => ({ path: path.slice(1), type }));
    return [top, documentOf(inside, oddness), inside.every(({ type }) => type.nullable)] as const;
  });
  return fc.oneof(mostly(objectOf(fields, oddness), oddValues, oddness / 10), ...here);
}

/** A whole key or header holds a string with no quotes. */
function bare(json: string): string {
  try {
    return json.startsWith('"') ? JSON.parse(json) : json;
  } catch {
    return json;
  }
}

export const oddBytes = fc.oneof(
  fc.constantFrom(...Buffer.from('{}[]",:\\ 0.e-n\0\f')).map((byte) => [byte]),
  fc.constantFrom([], [0xff], [0xc3], [0xc0, 0x80], [0xed, 0xa0, 0x80], [0xf4, 0x90, 0x80, 0x80], [0xef, 0xbb, 0xbf]),
);

function bytesOf(texts: Texts, oddness: Oddness): fc.Arbitrary<Buffer | null> {
  const whole = texts.map((text) => Buffer.from(text));
  const mutated = fc
    .tuple(whole, fc.nat(), fc.constantFrom(0, 1, 1, Infinity), oddBytes)
    .map(([bytes, place, cut, put]) => {
      const at = place % (bytes.length + 1);
      return Buffer.concat([bytes.subarray(0, at), Buffer.from(put), bytes.subarray(at + cut)]);
    });
  return mostly<Buffer | null>(whole, fc.option(mutated, { freq: 8 }), oddness / 2);
}

export function messagesFor(columns: Schema, oddness: Oddness): fc.Arbitrary<Sent> {
  const all = Object.entries(columns).map(([name, type]) => ({ type, origin: originOf(name, type) }));
  const inPart = (part: "value" | "key"): Placed[] =>
    all.flatMap(({ type, origin }) => (origin.part === part ? [{ type, path: origin.path }] : []));
  const headers = all.flatMap(({ type, origin }) => {
    if (origin.part !== "header") return [];
    const texts = valuesOf({ ...type, nullable: false }, oddness);
    return [fc.tuple(fc.constant(origin.name), bytesOf(type.kind === "json" ? texts : texts.map(bare), oddness))];
  });
  return fc.record({
    value: bytesOf(joined(space, documentOf(inPart("value"), oddness), space), oddness),
    key: bytesOf(documentOf(inPart("key"), oddness).map(bare), oddness),
    headers: fc.tuple(...headers),
    loggedAt: mostly(instants, fc.constantFrom(-1, 0, 253402300799999, 253402300800000), oddness / 20),
  });
}
