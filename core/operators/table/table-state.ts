import { firstNotBefore } from "../../base/live/sorted-list.ts";
import { bytesOfRow, compareRows, type LiveRow, type SignedRow } from "../../base/live/values.ts";
import { allTime, contains, type Range, type Ranges, until } from "../../base/time/ranges.ts";
import { plain } from "../../plan/expressions/expr-node.ts";
import { micros, partitionBy, type Relation } from "../../sql/text.ts";
import { isWholeVersionSql } from "../../storage/whole-versions.ts";
import { groupByKey, type KeyedRow, Keying } from "../common/live/keying.ts";
import { NeedsBulk, type Push, type Wiring } from "../common/live/live-operator.ts";
import type { KeyedState } from "../common/state/keyed-state.ts";
import type { TableStep } from "./step.ts";
import { VersionRules } from "./versions.ts";
import { withSnapshotsBackdated } from "./versions-sql.ts";

/** A key's latest versions, in order. */
interface KeyVersions {
  versions: LiveRow[];
  /** Earlier versions may have been left out, so they give the key's row only from this time on. */
  from: number;
  bytes: number;
}

/** Which of a key's versions stay in the state: at least its last `count`, and all that its last `lookBackMs` need. */
export interface Retention {
  readonly count: number;
  lookBackMs: number;
}

/** A table's state is known whole or not at all, so all of it is filed under one time. */
const filedUnder: Ranges = until(allTime.from + 1);
const emptyBytes = 96;

/** The operator state of a table. It holds each key's recent versions, so it grows with the table and not with its history. */
export class TableState {
  readonly #table: TableStep;
  readonly #retention: Retention;
  readonly #rules: VersionRules;
  readonly #keying: Keying;
  readonly #state: KeyedState<KeyVersions>;
  /** A truncate's key columns are all null, so truncates are kept as the versions of that key. */
  readonly #truncatesKey: string;

  constructor(table: TableStep, retention: Retention, wiring: Wiring) {
    this.#table = table;
    this.#retention = retention;
    this.#rules = new VersionRules(table);
    this.#keying = new Keying(table.input, table.keys, VersionRules.valuesOf(table));
    this.#truncatesKey = JSON.stringify(table.keys.map(() => null));
    this.#state = wiring.newState<KeyVersions>({
      source: table,
      isOfOneTime: false,
      columns: { ...this.#keying.columns, _timeMs: plain("int"), _fromMs: plain("int") },
      fill: async (evaluation) => this.#retained(await wiring.lookUpRows(evaluation, table.input, [allTime])),
      create: () => ({ versions: [], from: allTime.from, bytes: 0 }),
      replace(entry, times, rows) {
        if (!contains(times, allTime.from)) return;
        const versions = rows.map(({ values, id }) => ({
          values: values.slice(0, -2),
          time: values.at(-2) as number,
          id,
        }));
        keepOnly(entry, versions.sort(compareRows), (rows[0]?.values.at(-1) as number | undefined) ?? allTime.from);
      },
      bytesOf: ({ bytes }) => emptyBytes + bytes,
    });
  }

  /** Begins a push: it makes sure of the state, and gives the new versions by key. */
  async begin(stored: readonly SignedRow[], push: Push): Promise<Map<string, KeyedRow[]>> {
    const versions = this.#rules.withSnapshotsBackdated(await this.#keying.apply(stored, push));
    if (versions.some((version) => this.#rules.kindOf(version) === "truncate"))
      throw new NeedsBulk("a truncate changes every key", false);
    await this.#state.require(filedUnder, push);
    return groupByKey(versions);
  }

  /** The `lookBackMs` with which the state would have a key's row at a time. Zero if it has that already. */
  lookBackFor(key: string, time: number): number {
    const entry = this.#state.read(key);
    return entry && time < entry.from ? (entry.versions.at(-1)?.time ?? time) - time : 0;
  }

  /** Fills the state again, as the retention now asks. Call it before `add`, in any push. */
  async refill(push: Push): Promise<void> {
    this.#state.forget([allTime]);
    await this.#state.require(filedUnder, push);
  }

  rowAt(key: string, time: number): LiveRow | undefined {
    const versions = this.#state.read(key)?.versions;
    const truncates = this.#table.isCaptured ? this.#state.read(this.#truncatesKey)?.versions : undefined;
    return versions && this.#rules.rowAt(versions, truncates ?? [], time);
  }

  /** The times at which new versions of a key can change its row. They end with the next whole version that it has. */
  timesChangedBy(key: string, added: readonly LiveRow[]): Range {
    const inOrder = added.toSorted(compareRows);
    const last = inOrder.at(-1) as LiveRow;
    const isNextWhole = (version: LiveRow): boolean => compareRows(version, last) > 0 && this.#rules.isWhole(version);
    return {
      from: inOrder[0]?.time ?? last.time,
      to: this.#state.read(key)?.versions.find(isNextWhole)?.time ?? allTime.to,
    };
  }

  add(key: string, added: readonly LiveRow[]): void {
    const entry = this.#state.write(key, allTime.from);
    for (const { values, time, id } of added) {
      const version = { values, time, id };
      entry.versions.splice(
        firstNotBefore(entry.versions, (other) => compareRows(other, version) < 0),
        0,
        version,
      );
      entry.bytes += bytesOfRow(version);
    }
  }

  /** Drops a key's old versions once they are half of all. Call it last in a push. It mirrors `#retained`. */
  trim(key: string): void {
    const entry = this.#state.write(key, allTime.from);
    const { versions } = entry;
    const horizon = (versions.at(-1)?.time ?? 0) - this.#retention.lookBackMs;
    const end = Math.min(
      firstNotBefore(versions, ({ time }) => time <= horizon),
      versions.length - this.#retention.count + 1,
    );
    let first = end - 1;
    while (first > 0 && !this.#rules.isWhole(versions[first] as LiveRow)) first--;
    if (first < versions.length / 2) return;
    keepOnly(entry, versions.slice(first), Math.max(entry.from, versions[first]?.time ?? allTime.from));
  }

  /** Each key's versions from the last whole one that the retention lets it start with. */
  #retained(stored: Relation): Relation {
    const table = this.#table;
    const { count, lookBackMs } = this.#retention;
    const ofKey = partitionBy(table.keys);
    const ranked = `(SELECT *, row_number() OVER (${ofKey} ORDER BY _time DESC, _id DESC) AS _rank,
      max(_time) OVER (${ofKey}) - ${micros(Math.ceil(lookBackMs))} AS _horizon FROM ${withSnapshotsBackdated(table, stored)})`;
    const mayBeFirst = `FILTER (${isWholeVersionSql(table)} AND _rank >= ${count} AND _time <= _horizon) OVER (${ofKey})`;
    const kept = `(SELECT *, min(_rank) ${mayBeFirst} AS _firstRank, max(_time) ${mayBeFirst} AS _firstTime,
      count(*) OVER (${ofKey}) AS _count FROM ${ranked} QUALIFY _rank <= coalesce(_firstRank, _count))`;
    const from = `CASE WHEN _firstRank < _count THEN _firstTime // 1000 ELSE ${allTime.from} END AS _fromMs`;
    const keyed = this.#keying.sql(kept, ["_time // 1000 AS _timeMs", from, "_id"]);
    return `(SELECT *, ${micros(allTime.from)} AS _time FROM ${keyed})`;
  }
}

function keepOnly(entry: KeyVersions, versions: LiveRow[], from: number): void {
  entry.versions = versions;
  entry.from = from;
  entry.bytes = versions.reduce((sum, version) => sum + bytesOfRow(version), 0);
}
