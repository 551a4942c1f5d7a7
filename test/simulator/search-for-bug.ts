import { outcomesOf, seedsFrom } from "./launch.ts";
import { isFoundBy, plantedBugs } from "./planted-bugs.ts";

/** Only a few seeds in a hundred meet the fault that a planted bug needs. */
const seedsSearchedMax = 600;

/** Plants a bug, and gives the first seed from its own that finds it, if any does. */
export async function searchFor(name: string): Promise<number | undefined> {
  const bug = plantedBugs[name];
  const { seed, edits, variant } = bug;
  const isLast = (outcome) => isFoundBy(bug, outcome);
  const found = (await outcomesOf(seedsFrom(seed, seedsSearchedMax), { edits, variant, isLast })).find(isLast);
  if (found && found.seed !== seed)
    console.warn(`To save time, give "${name}" the seed ${found.seed} in planted-bugs.ts.`);
  return found?.seed;
}
