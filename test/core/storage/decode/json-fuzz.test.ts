import { type Column, t } from "continuum-pipeline";
import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../laws/seeds.ts";
import { read } from "./reading.ts";

/** A JSON value that keeps each number as it was spelt. */
type Sent = null | boolean | string | { number: string } | Sent[] | { fields: [string, Sent][] };
const bad = Symbol("doesn't fit");
interface Model {
  readonly column: Column;
  readonly likely: fc.Arbitrary<Sent>;
  read(sent: Sent): unknown;
}

const isNumber = (sent: Sent): sent is { number: string } => typeof sent === "object" && !!sent && "number" in sent;
const spelling = (sent: Sent): string => (isNumber(sent) ? sent.number : typeof sent === "string" ? sent : "");

function jsonOf(sent: Sent): string {
  if (Array.isArray(sent)) return `[${sent.map(jsonOf).join(", ")}]`;
  if (typeof sent !== "object" || sent === null) return JSON.stringify(sent);
  return isNumber(sent) ? sent.number : `{${sent.fields.map(([name, value]) => `"${name}": ${jsonOf(value)}`)}}`;
}

/** The exact count of 10^-scale that was sent, if it is whole and no double stood in the way. */
function units(sent: Sent, scale: number): bigint | undefined {
  const [, whole, fraction] = /^(-?\d+)(?:\.(\d+))?$/.exec(spelling(sent)) ?? [];
  if (whole === undefined || /[1-9]/.test(fraction?.slice(scale) ?? "")) return undefined;
  if (isNumber(sent) && fraction && (whole + fraction).replace(/^[-0]+|0+$/g, "").length > 15) return undefined;
  return BigInt(whole + (fraction ?? "").padEnd(scale, "0").slice(0, scale));
}

const numeral = fc.stringMatching(/^-?[1-9][0-9]{0,19}(\.[0-9]{1,3}|\.0{1,18}1?)?$/);
const numbers = fc.oneof(
  numeral,
  numeral.map((number) => ({ number })),
);
const two = (max: number) => fc.nat(max).map((part) => String(part).padStart(2, "0"));
const times = fc
  .tuple(two(13), two(32), two(25), two(61), fc.constantFrom("Z", "Z", ".123Z", "+02:00", "-00:30", "+24:00", "Z!"))
  .map(([month, day, hour, minute, end]) => `2023-${month}-${day}T${hour}:${minute}:07${end}`);
const words = fc.constantFrom("", "é😀", "a\0", 'say "x"', "\\", "{}", "null");
const junk: fc.Arbitrary<Sent> = fc.oneof(fc.constant(null), fc.boolean(), words, fc.constantFrom([], { fields: [] }));
const values = ({ likely }: Model) => fc.oneof({ arbitrary: likely, weight: 12 }, { arbitrary: junk, weight: 1 });

const int: Model = {
  column: t.int(),
  likely: numbers,
  read: (sent) => (Number.isSafeInteger(Number(units(sent, 0))) ? Number(units(sent, 0)) : bad),
};
const decimal: Model = {
  column: t.decimal(18, 2),
  likely: numbers,
  read(sent) {
    const digits = String(units(sent, 2));
    return /^-?\d{1,18}$/.test(digits) ? `${digits.slice(0, -2)}.${digits.slice(-2)}` : bad;
  },
};
const float: Model = {
  column: t.float(),
  likely: numbers,
  read: (sent) => (/^-?\d/.test(spelling(sent)) ? Number(spelling(sent)) : bad),
};
const string: Model = {
  column: t.string(),
  likely: fc.oneof(words, numbers),
  read: (sent) => (typeof sent === "string" || /^-?\d+$/.test(spelling(sent)) ? spelling(sent) : bad),
};
const timestamp: Model = {
  column: t.timestamp(),
  likely: times,
  read(sent) {
    const [text, local] = [spelling(sent), spelling(sent).slice(0, 19)];
    const exists = new Date(`${local}Z`).toJSON()?.startsWith(local) && local.length === 19;
    return exists && !Number.isNaN(Date.parse(text)) ? new Date(text) : bad;
  },
};
const nullable = (model: Model): Model => ({
  ...model,
  column: model.column.nullable(),
  read: (sent) => (sent === null ? null : model.read(sent)),
});
const list = (item: Model): Model => ({
  column: t.list(item.column),
  likely: fc.array(values(item), { maxLength: 2 }),
  read: (sent) => (Array.isArray(sent) && !sent.map(item.read).includes(bad) ? sent.map(item.read) : bad),
});
const struct = (name: string, field: Model): Model => ({
  column: t.struct({ [name]: field.column }),
  likely: fc
    .tuple(values(field), fc.array(fc.tuple(fc.constantFrom(name, "x", "y", "z"), junk), { maxLength: 2 }))
    .map(([value, others]) => ({ fields: [[name, value], ...others] })),
  read(sent) {
    if (typeof sent !== "object" || sent === null || !("fields" in sent)) return bad;
    const given = sent.fields.filter(([other]) => other === name);
    const value = given.length > 1 ? bad : field.read(given[0]?.[1] ?? null);
    return value === bad ? bad : { [name]: value };
  },
});

const models = Object.entries({ int, decimal, float, string, timestamp }).flatMap(
  ([name, model]): [string, Model][] => [
    [name, model],
    [`nested ${name}`, nullable(struct("a", list(struct("b", nullable(model)))))],
  ],
);

test.each(models)("messages decode as a plain model says: %s", async (_, model) => {
  const message = struct("v", model);
  const samples = fc.sample(message.likely, seeded(6, 600));
  const found = await read({ v: model.column }, samples.map(jsonOf));
  const expected = samples.map(message.read);
  for (const [at, sent] of samples.entries())
    expect(found[at], jsonOf(sent)).toEqual(expected[at] === bad ? expect.stringMatching(/"v[".]/) : expected[at]);
  expect(expected.filter((row) => row !== bad).length).toBeGreaterThan(30);
  expect(expected).toContain(bad);
});
