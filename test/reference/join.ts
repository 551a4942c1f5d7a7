import { type Item, inOrder, marked } from "./items.ts";

export interface Join {
  readonly name: string;
  readonly on: readonly (readonly [left: string, right: string])[];
  /** Infinity is "forever". */
  readonly before: number;
  readonly after: number;
  readonly type: "inner" | "left";
  readonly pick: "all" | "first" | "latest";
}

export interface JoinState {
  readonly side: "left" | "right";
  readonly time: number;
  readonly key: unknown;
  readonly state: "matched" | "expired" | "stalled" | "waiting";
}

function matches({ on, before, after }: Join, left: Item, right: Item): boolean {
  const equal = on.every(([a, b]) => left.row[a] !== null && left.row[a] === right.row[b]);
  return equal && left.time - before <= right.time && right.time <= left.time + after;
}

export function join(lefts: readonly Item[], rights: readonly Item[], options: Join): Item[] {
  const { name, type, pick } = options;
  return lefts.flatMap((left) => {
    const found = rights.filter((right) => matches(options, left, right));
    const kept = pick === "all" ? found : pick === "first" ? inOrder(found).slice(0, 1) : inOrder(found).slice(-1);
    const partners: (Item | undefined)[] = kept.length === 0 && type === "left" ? [undefined] : kept;
    return partners.map((right) => {
      const item = { ...left, row: { ...left.row, [name]: right?.row ?? null } };
      if (pick !== "all") return item;
      return { ...item, marks: [...marked(item, "partner").marks, ...(right?.marks ?? [])] };
    });
  });
}

/** The state of every record on both sides, when no stream has a hole. */
export function joinStates(
  items: Readonly<Record<"left" | "right", readonly Item[]>>,
  frontiers: Readonly<Record<"left" | "right", number>>,
  options: Join,
): JoinState[] {
  return (["left", "right"] as const).flatMap((side) => {
    const other = side === "left" ? "right" : "left";
    return items[side].map((item): JoinState => {
      const keys = options.on.map(([left, right]) => item.row[side === "left" ? left : right]);
      const record = { side, time: item.time, key: keys.length === 1 ? keys[0] : keys };
      const deadline = item.time + (side === "left" ? options.after : options.before);
      const paired = (partner: Item): boolean =>
        side === "left" ? matches(options, item, partner) : matches(options, partner, item);
      if (items[other].some(paired)) return { ...record, state: "matched" };
      if (frontiers[other] > deadline) return { ...record, state: "expired" };
      return { ...record, state: frontiers[side] > deadline ? "stalled" : "waiting" };
    });
  });
}
