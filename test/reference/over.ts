import { groupsOf, type Item, inOrder, type Reject, type Row } from "./items.ts";

/** `values` is given a row's frame in event order, so the row itself comes last. If it throws, the row is a reject. */
export function over(
  items: readonly Item[],
  keys: readonly string[],
  within: number,
  values: (frame: readonly Item[]) => Row,
  rejects: Reject[],
): Item[] {
  return [...groupsOf(items, keys).values()].map(inOrder).flatMap((group) =>
    group.flatMap((item, at) => {
      const frame = group.slice(0, at + 1).filter((other) => item.time - other.time < within);
      try {
        return { ...item, row: { ...item.row, ...values(frame) } };
      } catch (error) {
        rejects.push({ time: item.time, reason: (error as Error).message });
        return [];
      }
    }),
  );
}
