import { type DuckDBType, DuckDBTypeId } from "@duckdb/node-api";
import { assert, type ContinuumError, invalid } from "../../base/errors.ts";
import type { Session } from "../../sql/session.ts";
import { parquet, type Relation } from "../../sql/text.ts";
import { positions } from "../../storage/source/decode/decode-sql.ts";
import { lossless } from "./parquet-values.ts";
import { literalPath } from "./read-lines.ts";
import { engineDetail } from "./reading-errors.ts";
import { type FileField, leftOut, type Records, type Unreadable } from "./records.ts";

/** DuckDB reads a decimal with more digits as a double. */
const decimalDigitsMax = 38;

/** What a Parquet file's footer says. */
interface Footer {
  readonly count: number;
  /** Whether Continuum wrote it. */
  readonly isOurs: boolean;
  readonly names: readonly string[];
  readonly types: readonly DuckDBType[];
}

/** The columns to read from a file. Its `source` has them as `_c0`, `_c1` and so on, beside `file_row_number`. */
interface Columns extends Footer {
  readonly source: Relation;
  isWallClock(name: string): boolean;
}

export async function openParquet(sql: Session, path: string): Promise<Footer> {
  const file = literalPath(path);
  const shape = await sql.run(`FROM ${parquet([path])} LIMIT 0`).catch((error: unknown) => {
    const detail = engineDetail(error);
    throw detail === undefined ? error : unopenable(detail);
  });
  const [[count = 0, continuumKeys = 0] = []] = await sql.numbers(`SELECT (SELECT count(*) FROM ${parquet([path])}),
    (SELECT count(*) FROM parquet_kv_metadata(${file}) WHERE key = 'continuum'::BLOB)`);
  // Files that Continuum wrote say so in their metadata.
  return { count, isOurs: continuumKeys > 0, names: shape.columnNames(), types: shape.columnTypes() };
}

export async function readParquet(sql: Session, path: string): Promise<Records> {
  const file = literalPath(path);
  const footer = await openParquet(sql, path);
  const { isOurs, names } = footer;
  if (isOurs && ["loggedAt", "headers", "reject"].every((name) => names.includes(name)))
    throw invalid("It holds a segment's raw messages.", 'Give the "segments" folder beside it.');
  const namesWhere = async (condition: string): Promise<string[]> =>
    (await sql.rows(`SELECT name FROM parquet_schema(${file}) WHERE ${condition}`)).map(([name]) => String(name));
  // DuckDB gives INT96 and the older annotations no zone, though they are in UTC.
  const wallClocks = new Set(await namesWhere("logical_type LIKE '%isAdjustedToUTC=0%'"));
  const longDecimals = await namesWhere(`precision > ${decimalDigitsMax}`);
  // Columns go by position, since one called `file_row_number` would hide DuckDB's own.
  const source = `${parquet([path])} AS _file(${aliasesOf(names)})`;
  const records = await readColumns(sql, { ...footer, source, isWallClock: (name) => wallClocks.has(name) });
  const asFloats = longDecimals.map(
    (name) => `"${name}" is a decimal of over ${decimalDigitsMax} digits, and was read as a float.`,
  );
  return { ...records, notes: [...records.notes, ...asFloats] };
}

const aliasesOf = (names: readonly string[]): string[] => names.map((_, at) => `_c${at}`);

export async function readColumns(
  sql: Session,
  { source, count, isOurs, names, types, isWallClock }: Columns,
): Promise<Records> {
  const aliases = aliasesOf(names);
  const all = names.map((name, at) => {
    const type = types[at];
    assert(type, "each column has a type");
    return fieldOf(name, type, lossless(`_c${at}`, type, name, isWallClock));
  });
  const unreadable = await unreadableFields(sql, source, all);
  const leftOutNames = new Set([...unreadable.map(({ name }) => name), ...(isOurs ? positions : [])]);
  const isKept = (_: unknown, at: number): boolean => !leftOutNames.has(names[at] ?? "");
  const binary = names.filter((_, at) => types[at]?.typeId === DuckDBTypeId.BLOB);
  return {
    count,
    unit: "record",
    fields: all.filter(isKept),
    unreadable,
    slice: (from, to) =>
      `(SELECT file_row_number AS _row, file_row_number + 1 AS _line, ${aliases.filter(isKept)} FROM ${source}
        WHERE file_row_number >= ${from} AND file_row_number < ${to})`,
    notes: [...unreadable.map(leftOut), ...binary.map((name) => `Column "${name}" is binary, and was read as base64.`)],
  };
}

function fieldOf(name: string, type: DuckDBType, value: string): FileField {
  const isText = type.typeId === DuckDBTypeId.VARCHAR && type.alias !== "JSON";
  return {
    name,
    value,
    text: isText ? value : `json_extract_string(to_json(${value}), '$')`,
    kind: isText ? "text" : "typed",
    declared:
      type.typeId === DuckDBTypeId.DECIMAL
        ? { kind: "decimal", precision: type.width, scale: type.scale, nullable: true }
        : undefined,
  };
}

/** For a file whose footer DuckDB won't take. Then it reads none of the columns, nor says which is at fault. */
function unopenable(detail: string): ContinuumError {
  if (detail.includes("MAP_KEY_VALUE")) {
    return invalid(
      "One of its columns is a map with keys and no values, and a file that has one can't be opened.",
      "Write it again without that column, or with the keys as a list.",
    );
  }
  if (/encrypt/i.test(detail)) return invalid("It is encrypted Parquet.", "Write it again without encryption.");
  return invalid(
    `It begins as Parquet, and is damaged or cut short, or has a schema that can't be read: ${detail}.`,
    "Copy it again, or write it again with only the stream's columns.",
  );
}

/** Reads every value once, so that a fault is pinned on its column before any record is taken. */
async function unreadableFields(sql: Session, source: Relation, fields: readonly FileField[]): Promise<Unreadable[]> {
  const problemIn = async (some: readonly FileField[]): Promise<string | undefined> => {
    try {
      await sql.run(`SELECT ${some.map(({ value }) => `max(hash(${value}))`)} FROM ${source}`);
      return undefined;
    } catch (error) {
      const detail = engineDetail(error);
      if (detail === undefined) throw error;
      return detail;
    }
  };
  const anyProblem = await problemIn(fields);
  if (anyProblem === undefined) return [];
  const unreadable: Unreadable[] = [];
  for (const field of fields) {
    const problem = await problemIn([field]);
    if (problem !== undefined) unreadable.push({ name: field.name, problem, remedy: remedyFor(problem) });
  }
  if (unreadable.length < fields.length) return unreadable;
  throw invalid(`None of its columns can be read: ${anyProblem}.`, `${remedyFor(anyProblem)}.`);
}

function remedyFor(problem: string): string {
  if (/supported/i.test(problem)) return "Write the file again with the writer's default encoding and compression";
  if (/UTF-?8|JSON|convert|keys|identifier/i.test(problem)) return "Mend that and write the file again";
  return "The file may be damaged, so copy or write it again";
}
