/** The first items whose weights add up to `budget`, with the one that reaches it. */
export function takeWhileUnder<T>(items: readonly T[], weightOf: (item: T) => number, budget: number): T[] {
  const taken: T[] = [];
  let weight = 0;
  for (const item of items) {
    if (weight >= budget) break;
    taken.push(item);
    weight += weightOf(item);
  }
  return taken;
}
