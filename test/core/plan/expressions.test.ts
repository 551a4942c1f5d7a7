import { and, type Expr, job, literal, not, or, sql, stream, t, when } from "continuum-pipeline";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { RowRef } from "../../../core/plan/expressions/row-ref.ts";
import { Project } from "../project.ts";

const samples = stream("samples", {
  columns: {
    at: t.timestamp(),
    n: t.int(),
    big: t.bigint(),
    x: t.float(),
    price: t.decimal(10, 2),
    text: t.string(),
    yes: t.boolean(),
    none: t.int().nullable(),
    noText: t.string().nullable(),
    place: t.struct({ city: t.string() }),
  },
  time: "at",
});
const at = new Date("1969-12-31T23:58:59.500Z");
const sample = {
  at,
  n: -7,
  big: 2n ** 62n,
  x: 2.5,
  price: "0.10",
  text: " Añ😀b ",
  yes: true,
  place: { city: "Oslo" },
};

type Sample = RowRef<NonNullable<typeof samples.row>>;
const cases: [string, (row: Sample) => Expr<unknown>, unknown][] = [
  ["eq", (row) => row.n.eq(-7), true],
  ["eq across number types", (row) => row.price.eq(0.1), true],
  ["eq of a bigint beyond a float", (row) => row.big.eq(2n ** 62n + 1n), false],
  ["eq of a null", (row) => row.none.eq(1), null],
  ["ne", (row) => row.text.ne("a"), true],
  ["gt", (row) => row.n.gt(-7), false],
  ["gt of a time as text", (row) => row.at.gt("1970-01-01T01:58:00+02:00"), true],
  ["gte", (row) => row.n.gte(-7), true],
  ["lt", (row) => row.n.lt(-6.5), true],
  ["lte", (row) => row.at.lte(at), true],
  ["isIn", (row) => row.n.isIn([1, -7]), true],
  ["isIn nothing", (row) => row.n.isIn([]), false],
  ["isNull", (row) => row.none.isNull(), true],
  ["isNotNull", (row) => row.place.isNotNull(), true],
  ["orElse", (row) => row.none.orElse(3), 3],
  ["orElse a wider number", (row) => row.none.orElse(row.x), 2.5],
  ["and", (row) => row.yes.and(row.none.gt(0)), null],
  ["or", (row) => row.yes.or(row.none.gt(0)), true],
  ["not", (row) => row.yes.not(), false],
  ["and, or and not, nested", (row) => and(or(row.yes, row.yes), not(row.yes)), false],
  ["when", (row) => when(row.yes, "a", "b"), "a"],
  ["when a null", (row) => when(row.none.gt(0), 1, 2.5), 2.5],
  ["when, with no otherwise", (row) => when(row.yes.not(), row.at), null],
  ["add", (row) => row.big.add(1), 2n ** 62n + 1n],
  ["add of decimals", (row) => row.price.add("0.2"), "0.30"],
  ["sub", (row) => literal(100).sub(row.n.sub(-1)), 106],
  ["mul", (row) => row.n.mul(row.x), -17.5],
  ["mul of decimals", (row) => row.price.mul(row.price), "0.0100"],
  ["mul of a decimal and a bigint", (row) => row.price.mul(row.big), "461168601842738790.40"],
  ["div", (row) => row.n.div(2), -3.5],
  ["div by zero", (row) => row.x.div(0), null],
  ["mod", (row) => row.n.mod(4), -3],
  ["mod of decimals", (row) => row.price.mod("0.03"), "0.01"],
  ["mod by zero", (row) => row.n.mod(0), null],
  ["abs", (row) => row.n.abs(), 7],
  ["floor", (row) => row.x.mul(-1).floor(), -3],
  ["ceil", (row) => row.price.ceil(), "1.00"],
  ["round", (row) => row.x.round(), 3],
  ["round to places", (row) => row.price.add("0.05").round(1), "0.20"],
  ["round to tens", (row) => row.n.round(-1), -10],
  ["round of a bigint", (row) => row.big.add(1).round(), 2n ** 62n + 1n],
  ["toInt", () => literal("42").toInt(), 42],
  ["toInt of a fraction", (row) => row.x.toInt(), null],
  ["toInt of a fraction in text", () => literal("1.5").toInt(), null],
  ["toInt of text with leading zeros", () => literal("007").toInt(), 7],
  ["toInt of a decimal", (row) => row.price.mul(10).toInt(), 1],
  ["toInt past 2^53", (row) => row.big.toInt(), null],
  ["toBigint", () => literal("9223372036854775807").toBigint(), 2n ** 63n - 1n],
  ["toFloat", (row) => row.price.toFloat(), 0.1],
  ["toFloat of words", (row) => row.text.toFloat(), null],
  ["toText", (row) => row.price.toText(), "0.10"],
  ["toText of a time", (row) => row.at.toText(), at.toISOString()],
  ["lower", (row) => row.text.lower(), " añ😀b "],
  ["upper", (row) => row.text.upper(), " AÑ😀B "],
  ["trim", (row) => row.text.trim(), "Añ😀b"],
  ["length", (row) => row.text.length(), 6],
  ["concat", (row) => row.place.city.concat("/", row.place.city), "Oslo/Oslo"],
  ["concat of a null", (row) => row.text.concat(row.noText), null],
  ["contains", (row) => row.text.contains("😀"), true],
  ["contains, with no wildcards", (row) => row.text.contains("%"), false],
  ["startsWith", (row) => row.text.startsWith(" A"), true],
  ["endsWith", (row) => row.text.endsWith("_"), false],
  ["matches", (row) => row.text.matches("\\w\\s$"), true],
  ["replace", (row) => row.text.replace(" ", "\\0"), "\\0Añ😀b\\0"],
  ["substring", (row) => row.text.substring(2, 2), "ñ😀"],
  ["epochMs", (row) => row.at.epochMs(), -60_500],
  ["plus", (row) => row.at.plus("1m1s"), new Date(500)],
  ["minus", (row) => row.at.minus("500ms"), new Date(-61_000)],
  ["part: year", (row) => row.at.part("year"), 1969],
  ["part: month", (row) => row.at.part("month", { zone: "Asia/Tokyo" }), 1],
  ["part: day", (row) => row.at.part("day"), 31],
  ["part: weekday", (row) => row.at.plus("4d").part("weekday"), 7],
  ["part: hour", (row) => row.at.part("hour", { zone: "America/New_York" }), 18],
  ["part: minute", (row) => row.at.part("minute", { zone: "Asia/Kolkata" }), 28],
  ["part: second", (row) => row.at.part("second"), 59],
  ["a literal that is not finite", (row) => row.x.lt(Infinity), true],
  ["a tiny literal", () => literal(5e-324), 5e-324],
  ["sql", (row) => sql`reverse(${row.place.city})`, "olsO"],
  ["sql with a type", (row) => sql`greatest(${row.n}, ${-3}) -- a comment`.as(t.int()), -3],
  ["sql with a negative value", (row) => sql`${row.n}-${-3}`.as(t.int()), -4],
  ["sql as a condition", (row) => when(sql`${row.at} < ${new Date(0)}`, 1, 0), 1],
  ["sql as a list", (row) => sql`string_split(${row.place.city}, ${"s"})`.as(t.list(t.string())), ["O", "lo"]],
];

const computed = job(
  "computed",
  samples.select((row) => Object.fromEntries(cases.map(([name, make]) => [name, make(row)]))),
);
let project: Project;
let results: Record<string, unknown> | undefined;

beforeAll(async () => {
  project = await Project.open({ jobs: [computed] });
  await project.app.append(samples, [sample]);
  await project.run();
  [results] = await project.app.query(computed);
});
afterAll(() => project.close());

test.each(cases)("%s", (name, _, expected) => expect(results?.[name]).toEqual(expected));
