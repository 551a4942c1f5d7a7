import { fingerprint } from "../../base/fingerprint.ts";
import { allTime, since } from "../../base/time/ranges.ts";
import type { Coverage } from "../../catalog/entries.ts";
import { includesOffsets, isEmpty, type Offsets, subtractOffsets } from "../../catalog/offsets.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { coveredOffsets, offsetsRead, rewrittenSince } from "../../catalog/stream/coverage.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import { streamStatus } from "../../engine/status.ts";
import { rowsAsOf } from "../../operators/table/versions-sql.ts";
import type { StreamSpec, TableSpec } from "../../plan/stream-spec.ts";
import { ident, partitionBy, quote, type Relation } from "../../sql/text.ts";
import { scan } from "../../storage/scan.ts";
import { type Replacement, RowFiles, rowColumns } from "../files/row-files.ts";
import { sqlTypeOf } from "../files/statistics.ts";
import type { DataFile } from "../state.ts";
import type { TableSource, Update } from "./source.ts";

const now = allTime.to - 1;

/** A table's current rows, from both tiers. They are a copy, since its segments have every version. */
export function currentRowsSource(snapshot: Snapshot, stream: StreamSpec, table: TableSpec): TableSource {
  const entry = streamIn(snapshot, stream.name);
  const offsets = offsetsRead(entry);
  // The stamp is that of the last rewrite, and not the snapshot's, so that an idle table's progress stays the same.
  const coverage = {
    stamp: Math.max(0, ...entry.revisions.map(({ stamp }) => stamp)),
    streams: { [stream.name]: offsets },
  };
  return {
    streams: [stream.name],
    columns: rowColumns(table.columns),
    timeColumn: "_time",
    status: streamStatus(snapshot, { kind: "scan", stream, columns: stream.columns }),
    keptFrom: allTime.from,
    progress: { definition: `rows ${fingerprint(JSON.stringify([table, stream.time]))}`, roots: [], coverage },
    async update(update, before) {
      const copy = new TableCopy(update, stream, table, offsets);
      const added = update.purge ? undefined : offsetsAdded(snapshot, stream.name, before?.coverage, offsets);
      if (!added) await copy.replaceAll();
      else if (!isEmpty(added)) await copy.replaceKeysAt(added);
      await copy.rows.compact(update.purge);
    },
  };
}

/** The offsets that have been read since a coverage. Undefined if some versions that it had are changed or gone. */
function offsetsAdded(
  snapshot: Snapshot,
  stream: string,
  coverage: Coverage | undefined,
  offsets: Offsets,
): Offsets | undefined {
  if (!coverage || rewrittenSince(snapshot, stream, coverage).length > 0) return undefined;
  const covered = coveredOffsets(coverage, stream);
  return includesOffsets(offsets, covered) ? subtractOffsets(offsets, covered) : undefined;
}

/** The versions of some keys. A truncate has no key, and concerns them all. */
function versionsWhere(versions: Relation, condition: string): Relation {
  return `(FROM ${versions} WHERE ${condition} OR _change = 'truncate')`;
}

/** One update of the copy of a table's rows. */
class TableCopy {
  readonly rows: RowFiles;
  readonly #update: Update;
  readonly #stream: StreamSpec;
  readonly #table: TableSpec;
  readonly #offsets: Offsets;

  constructor(update: Update, stream: StreamSpec, table: TableSpec, offsets: Offsets) {
    this.rows = new RowFiles(update.task, update.files, table.columns, table.keys);
    this.#update = update;
    this.#stream = stream;
    this.#table = table;
    this.#offsets = offsets;
  }

  async replaceAll(): Promise<void> {
    await this.#replace(await this.#versions(allTime.from), {
      condition: "true",
      mayBeSame: true,
      files: () => this.#update.files.during([allTime]),
    });
  }

  /**
   * Replaces the rows of the keys that have versions at some offsets. A key's row is its latest version, so versions from
   * before the earliest new one are read only if a captured change leans on them.
   */
  async replaceKeysAt(added: Offsets): Promise<void> {
    const { sql } = this.#update.task;
    const keys = this.#table.keys.map(ident);
    const fresh = await sql.table(`(SELECT ${keys}, _time, _change FROM ${await this.#versions(allTime.from, added)})`);
    if (fresh.rows === 0) return;
    const [[earliest = 0, truncates = 0] = []] = await sql.numbers(
      `SELECT min(_time) // 1000, count(*) FILTER (_change = 'truncate') FROM ${fresh.name}`,
    );
    if (truncates > 0) return this.replaceAll();

    const isChanged = `(${keys}) IN (SELECT ${keys} FROM ${fresh.name})`;
    const ofKeys = async (from: number): Promise<Relation> => versionsWhere(await this.#versions(from), isChanged);
    const recent = await ofKeys(earliest);
    const versions = (await this.#leansOnEarlier(recent)) ? await ofKeys(allTime.from) : recent;
    await this.#replace(versions, {
      condition: isChanged,
      mayBeSame: false,
      files: () => this.#filesWithKeys(fresh.name),
    });
  }

  #replace(versions: Relation, replaced: Omit<Replacement, "divideBy" | "rows">): Promise<void> {
    const rows = (isInShare: string): Relation => rowsAsOf(this.#table, versionsWhere(versions, isInShare), now);
    return this.rows.replace({ ...replaced, divideBy: this.#table.keys, rows });
  }

  #versions(from: number, offsets = this.#offsets): Promise<Relation> {
    const { task, snapshot } = this.#update;
    return scan(task, snapshot, this.#stream, since(from), offsets);
  }

  /** A snapshot's row may be void, a tombstone depends on the version before it, and a change may leave out values. */
  async #leansOnEarlier(versions: Relation): Promise<boolean> {
    if (!this.#table.isCaptured) return false;
    const isFirst = `row_number() OVER (${partitionBy(this.#table.keys)} ORDER BY _change = 'tombstone' NULLS FIRST, _time, _id) = 1`;
    const doubtful = `_change = 'snapshot' OR len(_unchanged) > 0 OR (_change = 'tombstone' AND ${isFirst})`;
    return (await this.#update.task.sql.rows(`SELECT 1 FROM ${versions} QUALIFY ${doubtful} LIMIT 1`)).length > 0;
  }

  /** The files whose bounds of the first key column don't rule out all of some versions' keys. */
  async #filesWithKeys(versions: Relation): Promise<DataFile[]> {
    const { task, files } = this.#update;
    const all = await files.during([allTime]);
    const field = files.context.fields.columns.find(({ name }) => name === this.#table.keys[0]);
    if (!field || field.type === "timestamptz") return all;
    const asKey = (text: string): string => `${quote(text)}::${sqlTypeOf(field.type)}`;
    const tests = all.map(({ columns }) => {
      const bounds = columns[field.id]?.bounds;
      return bounds
        ? `bool_or(${ident(field.name)} BETWEEN ${asKey(bounds.least)} AND ${asKey(bounds.greatest)})`
        : "true";
    });
    const [[, ...mayHold] = []] = await task.sql.rows(`SELECT ${["count(*)", ...tests]} FROM ${versions}`);
    return all.filter((_, at) => mayHold[at]);
  }
}
