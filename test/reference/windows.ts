import { calendarWindow, type Unit } from "./calendar.ts";
import { beginning, compareItems, groupsOf, type Item, marked, type Reject, type Row } from "./items.ts";
import { windowInZone } from "./zones.ts";

export type Window =
  | { readonly kind: "hopping"; readonly width: number; readonly step: number }
  | { readonly kind: "calendar"; readonly unit: Unit; readonly zone: string }
  | { readonly kind: "zoned"; readonly unit: Unit; readonly zoneOf: (row: Row) => string }
  | { readonly kind: "session"; readonly gap: number }
  /** Those that the rows already have. */
  | { readonly kind: "own" }
  | { readonly kind: "none" };

interface Pane {
  readonly start: number;
  /** `windowStart` and `windowEnd`, if the window adds them. */
  readonly frame: Row;
  readonly key: string;
  readonly items: Item[];
}

/** The `windowEnd`s of windows in each row's own zone. Only among those does the end tell one window from another. */
const zonedEnds = new WeakSet<Date>();

function windowsOf(item: Item, group: readonly Item[], window: Window): { start: number; end?: number }[] {
  switch (window.kind) {
    case "none":
      return [{ start: beginning }];
    case "own":
      return [{ start: (item.row.windowStart as Date).getTime() }];
    case "calendar":
      return [calendarWindow(item.time, window.unit, window.zone)];
    case "zoned":
      return [windowInZone(item.time, window.unit, window.zoneOf(item.row))];
    case "hopping": {
      const found = [];
      const latest = Math.floor(item.time / window.step) * window.step;
      for (let start = latest; start + window.width > item.time; start -= window.step) {
        found.push({ start, end: start + window.width });
      }
      return found;
    }
    case "session": {
      const times = group.map(({ time }) => time).sort((a, b) => a - b);
      const start = times.reduceRight((at, time) => (time < at && at - time < window.gap ? time : at), item.time);
      const last = times.reduce((at, time) => (time > at && time - at < window.gap ? time : at), item.time);
      return [{ start, end: last + window.gap }];
    }
  }
}

function panesOf(items: readonly Item[], window: Window, keys: readonly string[]): Pane[] {
  return [...groupsOf(items, keys)].flatMap(([key, group]) => {
    const panes = new Map<string, Pane>();
    for (const item of group) {
      for (const { start, end } of windowsOf(item, group, window)) {
        const frame = end === undefined ? {} : { windowStart: new Date(start), windowEnd: new Date(end) };
        if (window.kind === "zoned") zonedEnds.add(frame.windowEnd);
        const rowEnd = { ...item.row, ...frame }.windowEnd as Date;
        const isZoned = (window.kind === "zoned" || window.kind === "own") && zonedEnds.has(rowEnd);
        const paneKey = isZoned ? `${key}${rowEnd.getTime()}` : key;
        const name = `${start} ${paneKey}`;
        panes.set(name, { start, frame, key: paneKey, items: [...(panes.get(name)?.items ?? []), item] });
      }
    }
    return [...panes.values()];
  });
}

/** A group whose aggregate throws becomes a reject. */
export function aggregate(
  items: readonly Item[],
  window: Window,
  keys: readonly string[],
  values: (group: readonly Item[]) => Row,
  rejects: Reject[],
): Item[] {
  return panesOf(items, window, keys).flatMap(({ start, frame, key, items: group }) => {
    const named = Object.fromEntries(keys.map((name) => [name, group[0]?.row[name]]));
    try {
      const row = { ...frame, ...named, ...values(group) };
      return [{ time: start, marks: [{ kind: `group at ${start}`, values: [key] }], row }];
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      rejects.push({ time: start, reason: error.message });
      return [];
    }
  });
}

/** A null ranks below every value. */
export function top(
  items: readonly Item[],
  window: Window,
  keys: readonly string[],
  count: number,
  by: (row: Row) => number | null,
): Item[] {
  return panesOf(items, window, keys).flatMap(({ start, frame, items: group }) =>
    group
      .toSorted((a, b) => (by(b.row) ?? -Infinity) - (by(a.row) ?? -Infinity) || compareItems(a, b))
      .slice(0, count)
      .map((item) => ({ ...item, time: start, row: { ...item.row, ...frame } }))
      .map((item) => ("windowStart" in frame ? marked(item, `window at ${start}`) : item)),
  );
}
