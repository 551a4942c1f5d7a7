import { isUtf8 } from "node:buffer";
import { rearranger } from "../../../base/live/signed-rows.ts";
import type { Value } from "../../../base/live/values.ts";
import { mapValues } from "../../../base/schema/data-type.ts";
import { type RemovalLayout, removalLayout } from "../../../plan/removal-layout.ts";
import type { TableSpec } from "../../../plan/stream-spec.ts";
import type { VersionKind } from "../../../plan/table-spec.ts";
import type { CapturedChange } from "../../../ports/format.ts";
import { Scanner } from "../../../sql/live-decode/scanner.ts";
import { reject } from "../../../sql/live-decode/verdict.ts";
import type { HeaderTexts } from "../decode/unpack-message.ts";
import { type RowReader, rowReaderOf } from "./row-reader.ts";

const noHeaders: HeaderTexts = new Map();

/** Makes a table's messages into its stored versions. It mirrors `decode` and `decodeRemovals`. */
export class VersionReader {
  readonly #time: string;
  readonly #table: Omit<TableSpec, "deleted">;
  readonly #layout: RemovalLayout;
  readonly #removals: RowReader;
  readonly #arrangeRemoval: (values: readonly Value[]) => readonly Value[];

  constructor(time: string, table: Omit<TableSpec, "deleted">) {
    this.#time = time;
    this.#table = table;
    this.#layout = removalLayout({ time }, table);
    this.#removals = rowReaderOf(this.#layout.columns);
    this.#arrangeRemoval = rearranger(Object.keys(this.#layout.columns), table.columns);
  }

  /** The reader of a write's columns. Those that it leaves as they were may be missing. */
  rowsFor({ unchanged = [] }: CapturedChange): RowReader {
    const { columns } = this.#table;
    return rowReaderOf(
      mapValues(columns, (type, name) => (unchanged.includes(name) ? { ...type, nullable: true } : type)),
    );
  }

  write(values: readonly Value[], change?: CapturedChange): readonly Value[] {
    return this.#version(values, change?.kind === "snapshot" ? "snapshot" : null, change?.unchanged);
  }

  /** It throws a `Verdict` if the key names no row. */
  removal(kind: VersionKind, key: Buffer | null, at: number): readonly Value[] {
    if (kind === "truncate") {
      const values = Object.keys(this.#table.columns).map((name) => (name === this.#time ? at : null));
      return this.#version(values, kind);
    }
    if (key === null || !isUtf8(key)) reject();
    const values = this.#removals.read(new Scanner(key), this.#asObject(key), noHeaders, at);
    return this.#version(this.#arrangeRemoval(values), kind);
  }

  #version(values: readonly Value[], kind: VersionKind | null, unchanged?: readonly string[]): readonly Value[] {
    return this.#table.isCaptured ? [...values, kind, unchanged ?? null] : [...values, kind];
  }

  #asObject(key: Buffer): Buffer {
    const { wholeKey } = this.#layout;
    const text = key.toString();
    if (!wholeKey || (!wholeKey.isAlwaysText && text.startsWith("{"))) return key;
    const json = !wholeKey.isAlwaysText && text.startsWith('"') ? text : JSON.stringify(text);
    return Buffer.from(`{${JSON.stringify(wholeKey.field)}:${json}}`);
  }
}
