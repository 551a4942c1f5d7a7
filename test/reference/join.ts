import { type Item, inOrder, marked, type Reject, type Row } from "./items.ts";

export interface Join {
  readonly name: string;
  readonly on: readonly (readonly [left: string, right: string])[];
  /** Infinity is "forever". Either may be negative. */
  readonly before: number;
  readonly after: number;
  readonly type: "inner" | "left" | "full" | "semi" | "anti";
  readonly pick: "all" | "first" | "latest";
  /** It may throw, and the two are then no partners. */
  readonly where?: ((left: Row, right: Row) => boolean) | undefined;
  /** The columns that a full join makes null for a right row with no partner. */
  readonly leftColumns?: readonly string[];
}

export interface JoinState {
  readonly side: "left" | "right";
  readonly time: number;
  readonly key: unknown;
  readonly state: "matched" | "expired" | "condition" | "stalled" | "waiting";
}

function isInRange({ on, before, after }: Join, left: Item, right: Item): boolean {
  const equal = on.every(([a, b]) => left.row[a] !== null && left.row[a] === right.row[b]);
  return equal && left.time - before <= right.time && right.time <= left.time + after;
}

/** Whether two rows pass a join's condition. If it throws, that is a reject at the left row's time. */
export function passes({ where }: Pick<Join, "where">, left: Item, right: Row, rejects: Reject[] = []): boolean {
  try {
    return where?.(left.row, right) ?? true;
  } catch (error) {
    rejects.push({ time: left.time, reason: (error as Error).message });
    return false;
  }
}

function matches(options: Join, left: Item, right: Item, rejects?: Reject[]): boolean {
  return isInRange(options, left, right) && passes(options, left, right.row, rejects);
}

export function join(lefts: readonly Item[], rights: readonly Item[], options: Join, rejects?: Reject[]): Item[] {
  const { name, type, pick, leftColumns = [] } = options;
  const ofLefts = lefts.flatMap((left) => {
    const found = rights.filter((right) => matches(options, left, right, rejects));
    if (type === "semi") return found.length > 0 ? [left] : [];
    if (type === "anti") return found.length > 0 ? [] : [left];
    const kept = pick === "all" ? found : pick === "first" ? inOrder(found).slice(0, 1) : inOrder(found).slice(-1);
    const partners: (Item | undefined)[] = kept.length === 0 && type !== "inner" ? [undefined] : kept;
    return partners.map((right) => {
      const item = { ...left, row: { ...left.row, [name]: right?.row ?? null } };
      if (pick !== "all") return item;
      return { ...item, marks: [...marked(item, "partner").marks, ...(right?.marks ?? [])] };
    });
  });
  if (type !== "full") return ofLefts;
  const nulls = Object.fromEntries(leftColumns.map((column) => [column, null]));
  const alone = rights
    .filter((right) => !lefts.some((left) => matches(options, left, right)))
    .map((right) => marked({ ...right, row: { ...nulls, [name]: right.row } }, "branch", 1));
  return [...ofLefts.map((item) => marked(item, "branch", 0)), ...alone];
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
      const hasAny = (test: typeof isInRange): boolean =>
        items[other].some((partner) => (side === "left" ? test(options, item, partner) : test(options, partner, item)));
      if (hasAny(matches)) return { ...record, state: "matched" };
      if (frontiers[other] > deadline) return { ...record, state: hasAny(isInRange) ? "condition" : "expired" };
      return { ...record, state: frontiers[side] > deadline ? "stalled" : "waiting" };
    });
  });
}
