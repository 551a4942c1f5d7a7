import { firstNotBefore } from "../../base/live/sorted-list.ts";
import { compareRows, type LiveRow, type Value } from "../../base/live/values.ts";
import { type ExprNode, toNode } from "../../plan/expressions/expr-node.ts";
import { columnNode } from "../../plan/expressions/row-ref.ts";
import type { TableSpec } from "../../plan/stream-spec.ts";
import { snapshotsFrom, type VersionKind } from "../../plan/table-spec.ts";
import { type LiveExpr, liveExpr, needsSql } from "../../sql/expr-live.ts";
import { usesOf } from "../common/analysis/column-uses.ts";
import { NeedsBulk } from "../common/live/live-operator.ts";
import type { TableStep } from "./step.ts";

// The live form of the rules by which versions make a table's rows. `versions-sql.ts` has the bulk form, and the reasons.

/** Reads versions whose values are a row's, and then its `_change`, its `_unchanged` and whether it is `deleted`. */
export class VersionRules {
  readonly #names: readonly string[];
  readonly #isCaptured: boolean;
  /** The columns that `deleted` reads, and its live form over a row's values. */
  readonly #readByDeleted: readonly string[];
  readonly #deleted: LiveExpr | undefined;

  constructor({ columns, isCaptured, deleted }: TableSpec) {
    this.#names = Object.keys(columns);
    this.#isCaptured = isCaptured;
    this.#readByDeleted = deleted ? usesOf(deleted).map(([column]) => column) : [];
    this.#deleted = deleted && liveExpr(deleted, columns);
  }

  /** The expressions that give those values for a stored version. */
  static valuesOf({ input, columns, deleted, isCaptured }: TableStep): ExprNode[] {
    const stored = [...Object.keys(columns), "_change"].map((name) => columnNode(input.columns, name));
    return [...stored, isCaptured ? columnNode(input.columns, "_unchanged") : toNode(false), deleted ?? toNode(false)];
  }

  kindOf({ values }: LiveRow): VersionKind | "backdated" | null {
    return values[this.#names.length] as VersionKind | "backdated" | null;
  }

  /** The same as `isWholeVersionSql`. */
  isWhole(version: LiveRow): boolean {
    return !this.#isCaptured || (this.#unchangedOf(version).length === 0 && this.#isWriteOrDelete(version));
  }

  withSnapshotsBackdated<Version extends LiveRow>(versions: readonly Version[]): readonly Version[] {
    if (!this.#isCaptured) return versions;
    return versions.flatMap((version) => {
      if (this.kindOf(version) !== "snapshot" || version.time <= snapshotsFrom) return [version];
      const values = version.values.with(this.#names.length, "backdated");
      return [{ ...version, values, time: snapshotsFrom }, version];
    });
  }

  /** A key's row at a time, from its versions and the table's truncates, both in order. */
  rowAt(versions: readonly LiveRow[], truncates: readonly LiveRow[], time: number): LiveRow | undefined {
    const isNotLater = (version: LiveRow): boolean => version.time <= time;
    const truncate = truncates[firstNotBefore(truncates, isNotLater) - 1];
    const deciding = this.#deciding(versions, firstNotBefore(versions, isNotLater), truncate);
    const version = deciding.at(-1);
    if (!version || this.#isRemoval(version)) return undefined;
    const values = version.values.slice(0, this.#names.length);
    for (const name of this.#unchangedOf(version)) {
      const position = this.#names.indexOf(name);
      if (position >= 0) values[position] = this.#lastGiven(deciding, name)?.values[position] ?? null;
    }
    return this.#isDeleted(version, values) ? undefined : { values, time: version.time, id: version.id };
  }

  /** Of the versions before an index, those since the last whole one and the last truncate that are not void. */
  #deciding(versions: readonly LiveRow[], end: number, truncate: LiveRow | undefined): LiveRow[] {
    let start = Math.max(end - 1, 0);
    while (start > 0 && !this.isWhole(versions[start] as LiveRow)) start--;
    const deciding: LiveRow[] = [];
    let lastChange: LiveRow | undefined;
    let lastValues: LiveRow | undefined;
    for (let at = start; at < end; at++) {
      const version = versions[at] as LiveRow;
      const kind = this.kindOf(version);
      if (this.#isWriteOrDelete(version)) lastChange = version;
      if (kind === "backdated" && at > 0) continue;
      if (kind === "snapshot" && lastChange && lastChange.id > version.id) continue;
      if (kind === "tombstone" && lastValues && lastValues.id > version.id) continue;
      if (truncate && compareRows(truncate, version) > 0) continue;
      if (kind !== "tombstone") lastValues = version;
      deciding.push(version);
    }
    return deciding;
  }

  #isWriteOrDelete(version: LiveRow): boolean {
    const kind = this.kindOf(version);
    return kind === null || kind === "delete";
  }

  #isRemoval(version: LiveRow): boolean {
    const kind = this.kindOf(version);
    return kind === "tombstone" || kind === "delete";
  }

  /** `values` are the version's, with those that it has taken from earlier ones. */
  #isDeleted(version: LiveRow, values: readonly Value[]): boolean {
    const readsEarlier = this.#unchangedOf(version).some((name) => this.#readByDeleted.includes(name));
    if (!readsEarlier) return version.values[this.#names.length + 2] === true;
    try {
      if (this.#deleted) return this.#deleted(values) === true;
    } catch (error) {
      if (error !== needsSql) throw error;
    }
    throw new NeedsBulk('only SQL can tell whether a row is "deleted"', false);
  }

  #unchangedOf({ values }: LiveRow): readonly string[] {
    return (values[this.#names.length + 1] as readonly string[] | null | false) || [];
  }

  /** The last of some versions that has a value for a column. */
  #lastGiven(versions: readonly LiveRow[], name: string): LiveRow | undefined {
    return versions.findLast(
      (version) => this.kindOf(version) !== "tombstone" && !this.#unchangedOf(version).includes(name),
    );
  }
}
