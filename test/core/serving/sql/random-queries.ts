import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { calendar, count, hopping, job, session } from "continuum-pipeline";
import fc from "fast-check";
import { expect, onTestFinished } from "vitest";
import { quote } from "../../../../core/sql/text.ts";
import { seeded } from "../../../laws/seeds.ts";
import { eventStream } from "../../counting.ts";
import { testProject } from "../../project.ts";

const dayMs = 86_400_000;
/** Records and constants are all on or beside the edges of days, weeks, months and a year. */
const days = [-3, -1, 0, 1, 4, 31].map((day) => Date.UTC(2026, 0, 1) + day * dayMs);
const times = days.flatMap((day) => [day - 1, day, day + 1, day + dayMs / 2]);

const a = eventStream("a");
const b = eventStream("b");
const jobs = [
  job(
    "hops",
    a
      .window(hopping("2d", "1d"))
      .groupBy("k")
      .aggregate(() => ({ v: count() })),
  ),
  job(
    "local",
    a
      .window(calendar("day", { zone: "Asia/Tokyo" }))
      .groupBy("k")
      .aggregate(() => ({ v: count() })),
  ),
  job(
    "visits",
    a
      .window(session("1s"))
      .groupBy("k")
      .aggregate(() => ({ v: count() })),
  ),
  job("best", a.window(hopping("2d", "1d")).top(2, { by: "v" })),
  job(
    "shifted",
    a.select((row) => ({ k: row.k, v: row.v, at: row.at.plus("1d"), was: row.at })),
  ),
  job("pairs", a.join("other", b, { on: { k: "k" }, within: { after: "1h" }, type: "full" })),
];

/** Each has the columns `at`, `k` and `v`, and its `at` may or may not be the event time. */
const tables = fc.oneof(
  { weight: 3, arbitrary: fc.constantFrom("a", "b", "streams.a", "shifted", "best", "pairs") },
  fc.constantFrom(
    ...["hops", "local", "visits", "best"].flatMap((name) =>
      ["windowStart", "windowEnd"].map((edge) => `(select ${edge} as "at", k, v from ${name})`),
    ),
    '(select was as "at", k, v from jobs.shifted)',
  ),
);

const iso = (ms: number): string => new Date(ms).toISOString().slice(0, -1);
const instants = fc.oneof(
  fc.constantFrom(...times).map((ms) => `timestamptz '${iso(ms)}'`),
  fc.constantFrom(...times).map((ms) => `timestamp '${iso(ms)}500'`),
  fc.constantFrom(...times).map((ms) => `timestamptz '${iso(ms + 3_600_000)}+01' - interval 1 day`),
  fc.constantFrom(...days).map((ms) => `date '${iso(ms).slice(0, 10)}'`),
  fc.constantFrom("timestamptz 'infinity'", "date '-infinity'", "null::timestamptz", "timestamptz '9000-01-01'"),
);
const forms = fc.constantFrom(
  ...["@", "@", "@", "@::date", "@::timestamp", "@ + interval 1 day", "interval 12 hour + @", "@ - interval '1 ms'"],
  ...["hour", "day", "week", "month", "year"].map((unit) => `date_trunc('${unit}', @)`),
  ...["(@ + interval 12 hour)::date", "@::date + interval 1 day", "@ + interval 1 month", "@ + interval '500 us'"],
  ...[
    "(@ at time zone 'Asia/Tokyo')",
    "coalesce(@, timestamptz '2026-01-01')",
    "greatest(@, timestamptz '2026-01-02')",
  ],
);
const comparisons = fc.constantFrom("<", "<=", "=", ">=", ">", "<>", "is distinct from", "is not distinct from");

function conditions(...aliases: string[]): fc.Arbitrary<string> {
  const alias = fc.constantFrom(...aliases);
  const term = fc.tuple(forms, alias).map(([form, name]) => form.replace("@", `${name}."at"`));
  const not = fc.constantFrom("", "", "not");
  const words = (...parts: (fc.Arbitrary<string> | string)[]): fc.Arbitrary<string> =>
    fc.tuple(...parts.map((part) => (typeof part === "string" ? fc.constant(part) : part))).map((all) => all.join(" "));
  const plain = fc.oneof(
    { weight: 3, arbitrary: words(term, comparisons, instants) },
    words(instants, comparisons, term),
    words(term, not, "between", instants, "and", instants),
    words(term, not, "in (", instants, ",", instants, ")"),
    words("year(", term, ")", comparisons, fc.constantFrom("2025", "2026", "2025.5")),
    words("epoch_ms(", term, ")", comparisons, fc.constantFrom(...times.map(String))),
    fc.oneof(
      words(term, "is", not, "null"),
      words(term, comparisons, term),
      alias.map((name) => `${name}.v > 1`),
    ),
  );
  const combined = (inner: fc.Arbitrary<string>): fc.Arbitrary<string> =>
    fc.oneof(
      { weight: 2, arbitrary: plain },
      { weight: 2, arbitrary: words(not, "(", inner, fc.constantFrom("and", "or"), inner, ")") },
      words("((", inner, ")", fc.constantFrom("", "", "is not true", "is null"), ")"),
    );
  return combined(combined(plain));
}

function relations(depth: number): fc.Arbitrary<string> {
  if (depth === 0) return tables;
  const joins = fc.constantFrom("", "left", "right", "full");
  const parts = fc.record({
    p: relations(depth - 1),
    q: relations(depth - 1),
    onX: conditions("x"),
    onY: conditions("y"),
    onBoth: conditions("x", "y"),
    join: joins,
    setOperation: fc.constantFrom("union all", "union", "except", "intersect"),
    form: forms,
  });
  const x = 'x."at", x.k, x.v';
  const y = 'y."at", y.k, y.v';
  return parts.chain(({ p, q, onX, onY, onBoth, join, setOperation, form }) =>
    fc.constantFrom(
      p,
      `(select ${x} from ${p} x where ${onX})`,
      `(select (${form.replace("@", 'x."at"')})::timestamptz as "at", k, v from ${p} x)`,
      `(select ${x} from ${p} x ${join} join ${q} y on x."at" = y."at" where ${onBoth})`,
      `(select ${y} from ${p} x ${join} join ${q} y on x.v = y.v and ${onBoth})`,
      `(select ${x} from ${p} x ${setOperation} select ${y} from ${q} y where ${onY})`,
      `(select ${x} from ${p} x where x.v not in (select y.v from ${q} y where ${onY}))`,
      `(select ${x} from ${p} x where not exists (from ${q} y where x.k = y.k and ${onBoth}))`,
      `(select ${x} from ${p} x order by all limit 7)`,
      `(select "at", k, count(*) over (partition by k order by "at") as v from ${p} x)`,
      `(select max("at") as "at", k, count(*) as v from ${p} x where ${onX} group by k)`,
      `(select "at", min(k) as k, count(*) as v from ${p} x group by rollup ("at"))`,
      `(with b as (from ${p}) select ${x} from b x where ${onX} union all select ${y} from b y where ${onY})`,
    ),
  );
}

/** A condition on one of these must not reach all of the scans inside it. Few random queries would show that. */
const traps = [
  '(from a order by "at" limit 12)',
  '(select "at", k, count(*) over (order by "at") as v from a)',
  '(select x."at", x.k, y.v from a x left join b y on x.k = y.k)',
  '(select x."at", x.k, x.v from a x anti join b y on x.v = y.v + 10)',
];

function linesOf(from: string, where: string): string {
  return `select concat_ws(' ', x."at", x.k, x.v) as line from ${from} x where ${where} order by 1`;
}

/** Holds random queries to what a plain DuckDB answers over all of the rows. */
export async function checkRandomQueries(seed: number, runs: number): Promise<void> {
  const project = await testProject({ jobs });
  const { app } = project;
  const rows = times.map((at, n) => ({ at: new Date(at), k: `k${n % 3}`, v: n }));
  for (const part of [rows.slice(0, 12), rows.slice(12)]) {
    await app.archive();
    await app.append(a, part);
    await app.append(
      b,
      part.filter(({ v }) => v % 5 > 1),
    );
    await project.run();
  }

  const instance = await DuckDBInstance.create(":memory:");
  const plain = await instance.connect();
  onTestFinished(() => {
    plain.closeSync();
    instance.closeSync();
  });
  await plain.run(
    "SET TimeZone = 'UTC'; SET disabled_optimizers = 'common_subplan'; CREATE SCHEMA streams; CREATE SCHEMA jobs",
  );
  for (const [schema, name] of [["streams", "a"], ["streams", "b"], ...jobs.map((each) => ["jobs", each.name])]) {
    const file = join(project.root, `${name}.parquet`);
    await app.queryToParquet(name, file);
    await plain.run(`CREATE TABLE ${name} AS FROM ${quote(file)}; CREATE VIEW ${schema}.${name} AS FROM main.${name}`);
  }

  const queries = fc.tuple(relations(2), conditions("x")).map(([from, where]) => linesOf(from, where));
  const isAsIfUnpruned = async (query: string): Promise<void> => {
    expect((await app.sql(query)).rows).toEqual((await plain.runAndReadAll(query)).getRowObjects());
  };
  await fc.assert(fc.asyncProperty(queries, isAsIfUnpruned), {
    ...seeded(seed, runs),
    examples: traps.map((from) => [linesOf(from, `x."at"::date >= '2026-01-01'`)]),
  });
}
