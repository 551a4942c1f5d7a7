import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { job, SqlError } from "continuum-pipeline";
import { afterAll, beforeAll, expect, test } from "vitest";
import { allowedFunctions } from "../../../../core/serving/sql/allowed-functions.ts";
import { DuckDbSandbox } from "../../../../core/serving/sql/sandbox.ts";
import { quote } from "../../../../core/sql/text.ts";
import { eventStream } from "../../counting.ts";
import { Project } from "../../project.ts";

const events = eventStream("events");
let project: Project;
let file: string;

beforeAll(async () => {
  project = await Project.open({ jobs: [job("all-events", events)] });
  await project.app.append(events, [{ at: new Date(0), k: "word", v: 1 }]);
  await project.run();
  file = join(project.root, "private.csv");
  writeFileSync(file, "a\n1\n");
});
afterAll(() => project.close());

async function refusalOf(query: string): Promise<SqlError> {
  const error = await project.app.sql(query).catch((thrown) => thrown);
  expect(error, query).toBeInstanceOf(SqlError);
  return error;
}

test.each([
  ["from FILE", "no stream, table or job"],
  ["from read_csv(FILE)", "can't read from read_csv()"],
  ["from range((select count(*) from glob(FILE)))", "can't read from glob()"],
  ["from query('select 1')", "can't read from query()"],
  ["from query_table('events')", "can't read from query_table()"],
  ["describe from pragma_version()", "can't read from pragma_version()"],
  ["select 1 order by (from duckdb_settings() limit 1)", "can't read from duckdb_settings()"],
  ["select getenv('HOME')", "no function getenv()"],
  ["select [k.current_setting() for k in ['threads']]", "no function current_setting()"],
  ["select json_serialize_plan('select 1')", "no function json_serialize_plan()"],
  ["select pg_get_viewdef(1)", "no function pg_get_viewdef()"],
  ["from _fresh0", "no stream, table or job"],
  ["from information_schema.tables", "no stream, table or job"],
  ["from jobs.events", "no job"],
  ["from (with pg_settings as (select 1) select 1), pg_settings", "no stream, table or job"],
  ["with a as (from pg_settings), pg_settings as (select 1) from a", "no stream, table or job"],
  ["with recursive pg_settings as (from pg_settings union select 1) select 1", "no stream, table or job"],
  ['with "duc\u212adb_views" as (select 1) from duckdb_views', "no stream, table or job"],
  ["show all tables", "can't use SHOW"],
  ["with gone as (delete from events returning *) from gone", "can't have DELETE"],
  ["copy events to FILE", "not a single SELECT"],
  ["select 1; set threads = 1", "not a single SELECT"],
  ["load json", "not a single SELECT"],
  ["select 1; select 2", "has 2 statements"],
  ["select {'__proto__': 3} as s", 'is called "__proto__"'],
  ["select $1", "can't have parameters"],
  ["select 'infinity'::timestamp as t", '"t" has a time outside'],
  ["select [to_json('nan'::double)] as j", "JSON that only DuckDB reads"],
])("%s is refused", async (query, problem) => {
  expect((await refusalOf(query.replace("FILE", quote(file)))).problem).toContain(problem);
});

test("an answer whose columns alone are too large is refused", async () => {
  const names = Array.from({ length: 1100 }, (_, n) => `c${n}`).map((name) => `1 as ${name}`);
  const query = `select columns(*) as "\\0${"x".repeat(1000)}" from (select ${names})`;
  expect((await refusalOf(query)).problem).toContain("too many columns");
});

test("DuckDB itself keeps a sandbox from any file outside its folder", async () => {
  const folder = join(project.root, "private");
  mkdirSync(folder);
  const sandbox = await DuckDbSandbox.open({ folder, memoryBytes: 2 ** 27, threads: 1, budget: undefined }, (run) =>
    run(),
  );
  try {
    await sandbox.plan("from t", [{ schema: "streams", name: "t", columns: { a: { kind: "int", nullable: true } } }]);
    await expect(sandbox.run([`read_csv(${quote(file)})`], undefined)).rejects.toThrow(/disabled by configuration/);
    expect(existsSync(join(folder, "result.parquet"))).toBe(false);
  } finally {
    await sandbox.close();
  }
});

test("each allowed function is one of DuckDB's, and no allowed macro calls any other", async () => {
  const functions = await project.internals.task("listing", undefined, ({ sql }) =>
    sql.rows(`SELECT lower(function_name), json_serialize_sql('SELECT ' || coalesce(macro_definition, '1'))
      FROM duckdb_functions() WHERE function_type IN ('scalar', 'aggregate', 'window', 'macro')`),
  );
  const known = new Set([...functions.map(([name]) => name), "unnest", "unlist"]);
  expect([...allowedFunctions].filter((name) => !known.has(name))).toEqual([]);
  const bodies = functions.filter(([name]) => allowedFunctions.has(name)).map(([, body]) => body);
  const called = [...bodies.join().matchAll(/"function_name":"([^"]+)"/g)].map(([, name]) => name.toLowerCase());
  expect(called).toContain("list_aggr");
  expect(called.filter((name) => !allowedFunctions.has(name))).toEqual([]);
  expect(bodies.join()).not.toMatch(/BASE_TABLE|TABLE_FUNCTION/);
});

test("an error points at its place in the text as it was typed, whenever it is found", async () => {
  const cases = {
    "from events where where": ["where", "syntax error", "DuckDB's SQL"],
    "from evnts": ["evnts", '"evnts"', 'The project has: events, "all-events".'],
    "from all-events": ["all-events", "syntax error", 'in double quotes: "all-events"'],
    ", vv from events": ["vv", '"vv" not found', "The nearest are: v"],
    ", k::int from events": ["::int", "'word'", "try_cast"],
  };
  for (const [rest, [word, problem, remedy]] of Object.entries(cases)) {
    const line = `'é', at, at ${rest}`;
    const column = line.lastIndexOf(word) + 1;
    expect(await refusalOf(`select at,\r\n${line}\n`)).toMatchObject({
      problem: expect.stringMatching(`^Line 2, column ${column}: .*${problem}`),
      remedy: expect.stringContaining(remedy),
      place: { line: 2, column, excerpt: `${line}\n${"^".padStart(column)}` },
    });
  }
});

test("an error in storing the answer names nothing of ours", async () => {
  expect(await refusalOf("select 170141183460469231731687303715884105727")).toMatchObject({
    message: expect.stringMatching(/^Could not cast value \d+ to DECIMAL\(38,0\)\. Cast it to VARCHAR\.$/),
    place: undefined,
  });
});

test("a deeply nested query is answered if the stack allows, and is otherwise refused as such", async () => {
  const sumOf = (terms: number): string => `select ${Array(terms).fill(1).join("+")} as n`;
  expect((await refusalOf(sumOf(5000))).problem).toContain("nested too deeply");
  const outcome = await project.app.sql(sumOf(900)).then(
    ({ rows }) => rows[0].n,
    ({ problem }) => problem,
  );
  expect([900, "The query is nested too deeply."]).toContain(outcome);
});

test.each([
  ["select at::time from events", "at::timestamp::time"],
  ["from events where at > '01/03/2026'", "strptime"],
  ['from events where k = "word"', "single quotes"],
])("the remedy for %s has %s", async (query, remedy) => {
  expect((await refusalOf(query)).remedy).toContain(remedy);
});
