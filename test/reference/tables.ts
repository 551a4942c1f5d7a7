import { compareItems, type Item, inOrder, type LoggedRecord, type Row, scan } from "./items.ts";

export interface Table {
  readonly name: string;
  readonly key: string;
  readonly deleted: (row: Row) => boolean;
  /** Whether its messages are a database's changes. */
  readonly isCaptured: boolean;
}

export interface Lookup {
  readonly name: string;
  /** The left rows' column that has the table's key. */
  readonly key: string;
  readonly type: "inner" | "left";
}

type Version = Item & Pick<LoggedRecord, "change" | "unchanged"> & { readonly isBackdated?: boolean };

function versionsOf(records: readonly LoggedRecord[], { name }: Table): Version[] {
  const own = records.filter(({ stream }) => stream === name);
  const versions = scan(own, name).map((item, at) => ({
    ...item,
    change: own[at]?.change,
    unchanged: own[at]?.unchanged,
  }));
  const backdated = versions.filter(({ change, time }) => change === "snapshot" && time > 0);
  return inOrder([...versions, ...backdated.map((version) => ({ ...version, time: 0, isBackdated: true }))]);
}

const hasLaterPosition = (a: Version, b: Version): boolean => compareItems({ ...a, time: 0 }, { ...b, time: 0 }) > 0;

/** Only a key's first version is backdated, and a snapshot gives way to a change that the log has after it. */
function withoutVoidSnapshots(versions: readonly Version[], { key }: Table): Version[] {
  return versions.filter((version, at) => {
    if (version.change !== "snapshot") return true;
    const earlier = versions.slice(0, at).filter(({ row }) => row[key] === version.row[key]);
    if (version.isBackdated) return earlier.length === 0;
    const lastChange = earlier.findLast(({ change }) => change === undefined || change === "delete");
    return !lastChange || !hasLaterPosition(lastChange, version);
  });
}

/** Plays the table's versions in order, up to and including a time. Each row has its version's time and position. */
export function rowsAsOf(records: readonly LoggedRecord[], table: Table, time = Infinity): Item[] {
  const rows = new Map<unknown, Item>();
  /** Each key's last version other than a tombstone, with the values that it has or has taken over. */
  const previous = new Map<unknown, Version>();
  const versions = withoutVoidSnapshots(versionsOf(records, table), table);
  for (const version of versions.filter((each) => each.time <= time)) {
    const key = version.row[table.key];
    const before = previous.get(key);
    if (version.change === "truncate") {
      rows.clear();
      previous.clear();
    } else if (version.change === "tombstone") {
      const isVoid = table.isCaptured && before !== undefined && hasLaterPosition(before, version);
      if (!isVoid) rows.delete(key);
    } else {
      const taken = (version.unchanged ?? []).map((name) => [name, before?.row[name] ?? null]);
      const row = { ...version.row, ...Object.fromEntries(taken) };
      previous.set(key, { ...version, row });
      if (version.change === "delete" || table.deleted(row)) rows.delete(key);
      else rows.set(key, { time: version.time, marks: version.marks, row });
    }
  }
  return [...rows.values()];
}

export function lookUp(lefts: readonly Item[], records: readonly LoggedRecord[], table: Table, lookup: Lookup): Item[] {
  return lefts.flatMap((left) => {
    const partner = rowsAsOf(records, table, left.time).find(({ row }) => row[table.key] === left.row[lookup.key]);
    if (!partner && lookup.type === "inner") return [];
    return [{ ...left, row: { ...left.row, [lookup.name]: partner?.row ?? null } }];
  });
}
