export type Row = Readonly<Record<string, unknown>>;

/** One fact about where a row came from. Rows at one time are ordered by these, in turn. */
export interface Mark {
  readonly kind: string;
  readonly values: readonly (string | number)[];
}

export interface Item {
  readonly time: number;
  readonly marks: readonly Mark[];
  readonly row: Row;
}

export interface LoggedRecord {
  readonly stream: string;
  readonly partition: number;
  readonly offset: number;
  readonly time: number;
  readonly row: Row;
  /** For a table's version that is not a plain write. A removal's row has only its key, and a truncate's has nothing. */
  readonly change?: "tombstone" | "delete" | "truncate" | "snapshot" | undefined;
  /** The columns that a write left as they were. */
  readonly unchanged?: readonly string[] | undefined;
}

export interface Reject {
  readonly time: number;
  readonly reason: string;
}

/** The time of a row that covers all time. */
export const beginning = -1e15;

/** Thrown for a tie that has no promised order, such as one between a record and a window's row. */
export class UnspecifiedTie extends Error {}

export function scan(records: readonly LoggedRecord[], stream: string): Item[] {
  return records
    .filter((record) => record.stream === stream)
    .map(({ partition, offset, time, row }) => ({
      time,
      row,
      marks: [{ kind: "position", values: [stream, partition, offset] }],
    }));
}

export function marked(item: Item, kind: string, ...values: (string | number)[]): Item {
  return { ...item, marks: [...item.marks, { kind, values }] };
}

export function compareItems(a: Item, b: Item): number {
  if (a === b || a.time !== b.time) return a.time - b.time;
  for (const [at, mark] of a.marks.entries()) {
    const other = b.marks[at];
    if (other?.kind !== mark.kind) break;
    for (const [index, value] of mark.values.entries()) {
      if (value !== other.values[index]) return value < (other.values[index] as typeof value) ? -1 : 1;
    }
  }
  throw new UnspecifiedTie();
}

export function inOrder(items: readonly Item[]): Item[] {
  return items.toSorted(compareItems);
}

/** Two nulls are one group. */
export function groupsOf(items: readonly Item[], keys: readonly string[]): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const key = JSON.stringify(keys.map((name) => item.row[name]));
    groups.set(key, [...(groups.get(key) ?? []), item]);
  }
  return groups;
}
