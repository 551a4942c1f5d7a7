import { assert } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { type DataType, mapValues, type Schema } from "../../base/schema/data-type.ts";
import { allTime } from "../../base/time/ranges.ts";
import { OutOfMemoryError } from "../../sql/explain-error.ts";
import { ident, micros, names, parquet, quote, type Relation, sqlType, structOf } from "../../sql/text.ts";
import type { ScanTask, WriteTask } from "../../storage/tasks/task.ts";
import { deleteFieldIds } from "../format/avro-schemas.ts";
import { fieldIdsSql } from "../format/fields.ts";
import type { DataFile } from "../state.ts";
import { planRewrites } from "./plan-rewrites.ts";
import { statisticsOf } from "./statistics.ts";
import type { TableFiles } from "./table-files.ts";

/** The columns of an Iceberg table of rows that can change. A row that covers all time has no `_time`. */
export function rowColumns(columns: Schema): Schema {
  return { ...columns, _time: { kind: "timestamp", nullable: true }, _id: { kind: "string", nullable: false } };
}

/** Some of a table's rows, and those that are to take their place. */
export interface Replacement {
  /** Holds for the rows that are replaced. */
  readonly condition: string;
  /** The columns by which the rows can be divided into shares that don't depend on each other. */
  readonly divideBy: readonly string[];
  /** Whether many of the new rows may be as they were. If not, the old ones are deleted without being read whole. */
  readonly mayBeSame: boolean;
  /** The files that may have such rows. */
  files(): Promise<DataFile[]>;
  /** The new rows for which a condition on `divideBy` holds. */
  rows(isInShare: string): Relation;
}

interface Share {
  readonly index: number;
  readonly count: number;
}

/** A row group is in memory whole, for its writer and each reader. */
const groupBytesMax = 16 * 1024 * 1024;
const sharesAtEachTry = 4;
const sharesMax = 1024;

/**
 * A copy of a job's results or a table's rows, in files of the Iceberg table's own. A changed row costs a position delete
 * and a row in a new file, and the file that it was in stays as it is.
 */
export class RowFiles {
  readonly #task: WriteTask & ScanTask;
  readonly #files: TableFiles;
  readonly #columns: Schema;
  readonly #order: readonly string[];

  /** Each file's rows are sorted by the columns in `order`, so that a search by those skips most files. */
  constructor(task: WriteTask & ScanTask, files: TableFiles, columns: Schema, order: readonly string[]) {
    this.#task = task;
    this.#files = files;
    this.#columns = mapValues(columns, jsonAsText);
    this.#order = order;
  }

  /** Replaces some rows. If they are too wide to fit in memory together, it takes them in ever smaller shares. */
  async replace(change: Replacement, share: Share = { index: 0, count: 1 }): Promise<void> {
    const isInShare =
      share.count === 1 ? "true" : `hash(${change.divideBy.map(ident)}) % ${share.count} = ${share.index}`;
    const tables = this.#task.sql.mark();
    try {
      await this.#task.scoped(() => this.#replaceShare(change, isInShare));
    } catch (error) {
      if (!(error instanceof OutOfMemoryError) || share.count >= sharesMax) throw error;
      await this.#task.sql.dropSince(tables);
      // Rows that the failed try has written are replaced like any others, so none is there twice.
      for (let part = 0; part < sharesAtEachTry; part++)
        await this.replace(change, { index: share.index + part * share.count, count: share.count * sharesAtEachTry });
    }
  }

  async #replaceShare(change: Replacement, isInShare: string): Promise<void> {
    const { sql } = this.#task;
    const cast = Object.entries(this.#columns).map(
      ([name, type]) => `${ident(name)}::${sqlType(type)} AS ${ident(name)}`,
    );
    const wanted = `(SELECT ${cast}, _time, _id FROM ${change.rows(isInShare)})`;
    const candidates = await change.files();
    if (candidates.length === 0) return this.#append(wanted);
    const replaced = `(FROM ${await this.#read(candidates)} WHERE ${change.condition} AND ${isInShare})`;
    if (!change.mayBeSame) {
      await this.#delete(candidates, `(SELECT _file, _pos FROM ${replaced})`);
      return this.#append(wanted);
    }
    const old = await sql.table(replaced);
    const fresh = await sql.table(wanted);
    const isSame = `a._id = b._id AND a._time = b._time AND ${structOf(this.#columns, "a.")} IS NOT DISTINCT FROM ${structOf(this.#columns, "b.")}`;
    await this.#delete(candidates, `(SELECT _file, _pos FROM ${old.name} a ANTI JOIN ${fresh.name} b ON ${isSame})`);
    await this.#append(`(SELECT a.* FROM ${fresh.name} a ANTI JOIN ${old.name} b ON ${isSame})`);
  }

  /** Merges small files, and rewrites those with many deletes. To `purge` is to rewrite every file that has any. */
  async compact(purge: boolean): Promise<void> {
    if (purge) await this.#files.during([allTime]);
    for (const inputs of planRewrites(this.#files.opened(), this.#task.memory.outputPieceBytes, purge)) {
      await this.#task.scoped(async () => this.#append(await this.#read(inputs)));
      for (const input of inputs) this.#files.remove(input);
    }
  }

  /** The rows that count in some files, with the index of each one's file as `_file`, and its position as `_pos`. */
  async #read(files: readonly DataFile[]): Promise<Relation> {
    const paths = await this.#task.localPaths(files.map(({ file }) => file));
    // A user's column could hide DuckDB's `file_index` or `file_row_number`, so all are read under other names.
    const aliases = names(this.#columns).map((_, at) => `_c${at}`);
    const restored = names(this.#columns).map((name, at) => `${aliases[at]} AS ${name}`);
    const rows = `(SELECT ${restored}, coalesce(epoch_us(_at), ${micros(allTime.from)}) AS _time, _id,
      file_index::INTEGER AS _file, file_row_number AS _pos FROM ${parquet(paths)} AS _rows(${aliases}, _at, _id))`;
    return `(FROM ${rows} ANTI JOIN ${await this.#deletedIn(files)} USING (_file, _pos))`;
  }

  async #deletedIn(files: readonly DataFile[]): Promise<Relation> {
    const owners = files.flatMap(({ deletes }, index) => (deletes ? { file: deletes.file, index } : []));
    if (owners.length === 0) return "(SELECT 0 AS _file, 0::BIGINT AS _pos LIMIT 0)";
    const paths = await this.#task.localPaths(owners.map(({ file }) => file));
    const indexes = owners.map(({ index }) => index);
    return `(SELECT [${indexes}][file_index::INTEGER + 1] AS _file, pos AS _pos FROM ${parquet(paths)})`;
  }

  /** Each data file has one file of deletes, with the earlier ones too, so that readers never have many to merge. */
  async #delete(files: readonly DataFile[], positions: Relation): Promise<void> {
    const { sql } = this.#task;
    const { commit, locate } = this.#files.context;
    const gone = await sql.table(positions);
    const written: { data: DataFile; rows: number; path: string; ending: string }[] = [];
    for (const [index = 0, count = 0] of await sql.numbers(`SELECT _file, count(*) FROM ${gone.name} GROUP BY ALL`)) {
      const data = files[index];
      assert(data, "a row's file is one of those that were read");
      const rows = count + (data.deletes?.rows ?? 0);
      if (rows === data.rows) {
        this.#files.remove(data);
        continue;
      }
      const all = `(SELECT _pos FROM ${gone.name} WHERE _file = ${index} UNION ALL SELECT _pos FROM ${await this.#deletedIn([data])})`;
      const path = await this.#write(
        `SELECT ${quote(locate(data.file))} AS file_path, _pos AS pos FROM ${all} ORDER BY pos`,
        `{file_path: ${deleteFieldIds.file_path}, pos: ${deleteFieldIds.pos}}`,
      );
      written.push({ data, rows, path, ending: ".deletes.parquet" });
    }
    const stored = await this.#files.upload(written);
    for (const [at, { data, rows }] of written.entries()) {
      const file = stored[at];
      assert(file, "an upload gives its file");
      this.#files.setDeletes(data, { file, rows, added: commit });
    }
  }

  async #append(rows: Relation): Promise<void> {
    const { sql } = this.#task;
    const { commit, fields } = this.#files.context;
    const sorted = await sql.table(
      `(SELECT ${names(this.#columns)}, _time, _id FROM ${rows} ORDER BY ${this.#order.map(ident)})`,
    );
    if (sorted.rows === 0) return;
    const number = await sql.rowNumber(sorted);
    const rowsEach = Math.ceil(sorted.rows / Math.ceil(sorted.rows / limits.layerRowsMax));
    for (let first = 0; first < sorted.rows; first += rowsEach) {
      const part = `${sorted.name} WHERE ${number} >= ${first} AND ${number} < ${first + rowsEach}`;
      const time = `make_timestamptz(nullif(_time, ${micros(allTime.from)}))`;
      const query = `SELECT ${names(this.#columns)}, ${time} AS _time, _id FROM ${part}`;
      const path = await this.#write(query, fieldIdsSql(fields.columns));
      const [columns = {}] = await statisticsOf(this.#task, fields, [path]);
      const [[count = 0, from = 0, last = 0] = []] = await sql.numbers(
        `SELECT count(*), min(_time) // 1000, max(_time) // 1000 FROM ${part}`,
      );
      const [file] = await this.#files.upload([{ path, ending: ".parquet" }]);
      assert(file, "an upload gives its file");
      this.#files.add({ file, rows: count, times: { from, to: last + 1 }, columns, added: commit });
    }
  }

  async #write(query: string, fieldIds: string): Promise<string> {
    const path = this.#task.newPath();
    const options = `FORMAT parquet, COMPRESSION snappy, WRITE_BLOOM_FILTER false, ROW_GROUP_SIZE_BYTES ${groupBytesMax}, FIELD_IDS ${fieldIds}`;
    await this.#task.sql.run(`COPY (${query}) TO ${quote(path)} (${options})`);
    return path;
  }
}

/** Iceberg has no type for JSON. */
function jsonAsText(type: DataType): DataType {
  if (type.kind === "struct") return { ...type, fields: mapValues(type.fields, jsonAsText) };
  if (type.kind === "list") return { ...type, item: jsonAsText(type.item) };
  return type.kind === "json" ? { ...type, kind: "string" } : type;
}
