import { compareItems, groupsOf, type Item, inOrder, marked, type Reject, type Row } from "./items.ts";

export function where(items: readonly Item[], condition: (row: Row) => boolean | null): Item[] {
  return items.filter((item) => condition(item.row) === true);
}

export function select(items: readonly Item[], values: (row: Row) => Row): Item[] {
  return items.map((item) => ({ ...item, row: values(item.row) }));
}

/** A call that throws gives nothing but a reject. */
function attempt(item: Item, rejects: Reject[], call: () => Item[]): Item[] {
  try {
    return call();
  } catch (error) {
    rejects.push({ time: item.time, reason: (error as Error).message });
    return [];
  }
}

function numbered(item: Item, rows: readonly Row[]): Item[] {
  return rows.map((row, index) => marked({ ...item, row }, "output", index));
}

export function map(items: readonly Item[], fn: (row: Row) => Row, rejects: Reject[]): Item[] {
  return items.flatMap((item) => attempt(item, rejects, () => [{ ...item, row: fn(item.row) }]));
}

export function flatMap(items: readonly Item[], fn: (row: Row) => Iterable<Row>, rejects: Reject[]): Item[] {
  return items.flatMap((item) => attempt(item, rejects, () => numbered(item, [...fn(item.row)])));
}

export function filter(items: readonly Item[], fn: (row: Row) => boolean, rejects: Reject[]): Item[] {
  return items.flatMap((item) => attempt(item, rejects, () => (fn(item.row) ? [item] : [])));
}

export function union(...inputs: readonly (readonly Item[])[]): Item[] {
  return inputs.flatMap((items, branch) => items.map((item) => marked(item, "branch", branch)));
}

/** A dropped record still hides those that follow it. */
export function distinct(items: readonly Item[], keys: readonly string[], within: number): Item[] {
  return [...groupsOf(items, keys).values()].flatMap((group) =>
    group.filter((item) => !group.some((other) => item.time - other.time <= within && compareItems(other, item) < 0)),
  );
}

export interface KeyState {
  get<T>(name: string): T | undefined;
  set(name: string, value: unknown): void;
  has(name: string): boolean;
  delete(name: string): void;
}

export type OnEvent = (row: Row, state: KeyState, emit: (row: Row) => void) => void;

export function process(items: readonly Item[], keys: readonly string[], onEvent: OnEvent, rejects: Reject[]): Item[] {
  return [...groupsOf(items, keys).values()].flatMap((group) => {
    let saved = new Map<string, unknown>();
    return inOrder(group).flatMap((item) =>
      attempt(item, rejects, () => {
        const draft = structuredClone(saved);
        const rows: Row[] = [];
        const state: KeyState = {
          get: <T>(name: string) => structuredClone(draft.get(name)) as T | undefined,
          set: (name, value) => void draft.set(name, structuredClone(value)),
          has: (name) => draft.has(name),
          delete: (name) => void draft.delete(name),
        };
        onEvent(item.row, state, (row) => void rows.push(row));
        saved = draft;
        return numbered(item, rows);
      }),
    );
  });
}
