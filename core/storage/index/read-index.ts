import { settleAll } from "../../base/concurrency.ts";
import { limits } from "../../base/limits.ts";
import type { Page } from "../../catalog/entries.ts";
import { type Entry, type Index, isPage, type LoadedPage, unpackPage } from "../../catalog/index/pages.ts";
import type { Draft, Snapshot } from "../../catalog/snapshot.ts";
import type { PageReader } from "../cache/page-cache.ts";

export async function loadPage<Item extends Entry, Summary extends Page>(
  pages: PageReader,
  page: Summary,
): Promise<LoadedPage<Item, Summary>> {
  return { page, entries: (await pages.read(page.file)) as readonly (Item | Summary)[] };
}

/** An entry, and the pages above it from the catalog down. */
interface Found<Item, Summary> {
  readonly entry: Item | Summary;
  readonly path: readonly LoadedPage<Item, Summary>[];
}

/** Gives the entries that pass a test, and goes down only into the pages that do. It gives neighbours before children. */
async function* walk<Item extends Entry, Summary extends Page>(
  pages: PageReader,
  index: Index<Item, Summary>,
  entries: readonly (Item | Summary)[],
  isWanted: (entry: Item | Summary) => boolean,
  path: readonly LoadedPage<Item, Summary>[] = [],
): AsyncGenerator<Found<Item, Summary>> {
  const wanted = entries.filter(isWanted);
  for (const entry of wanted) yield { entry, path };
  for (const page of wanted) {
    if (!isPage<Summary>(page)) continue;
    const loaded = await loadPage<Item, Summary>(pages, page);
    const below = loaded.entries.map((entry) => index.inherit(page, entry));
    yield* walk(pages, index, below, isWanted, [...path, loaded]);
  }
}

/**
 * A snapshot's items that pass a test, which must also pass for every page above them. `check` sees those found so far
 * whenever their number has doubled, and may throw to end a search that has grown too large.
 */
export async function findItems<Item extends Entry, Summary extends Page>(
  pages: PageReader,
  snapshot: Snapshot,
  index: Index<Item, Summary>,
  isWanted: (entry: Item | Summary) => boolean,
  check?: (found: readonly Item[]) => void,
): Promise<Item[]> {
  const items: Item[] = [];
  let checkAt = limits.pageEntriesMax;
  for await (const { entry } of walk(pages, index, index.roots(snapshot), isWanted)) {
    if (isPage<Summary>(entry)) continue;
    items.push(entry);
    if (items.length < checkAt) continue;
    check?.(items);
    checkAt *= 2;
  }
  return items;
}

/**
 * Finds the first entry that `isIt`, among those that `mayHoldIt`, and gives the way for a commit to bring it into the
 * catalog. The commit must still check that it is there, since another may have come first.
 */
export async function planUnpacking<Item extends Entry, Summary extends Page>(
  pages: PageReader,
  snapshot: Snapshot,
  index: Index<Item, Summary>,
  mayHoldIt: (entry: Item | Summary) => boolean,
  isIt: (entry: Item | Summary, depth: number) => boolean,
): Promise<(draft: Draft) => void> {
  for await (const { entry, path } of walk(pages, index, index.roots(snapshot), mayHoldIt)) {
    if (!isIt(entry, path.length)) continue;
    return (draft) => {
      for (const loaded of path) unpackPage(draft, index, loaded);
    };
  }
  return () => {};
}

/**
 * A copy of a snapshot in which some pages are unpacked, for a pure function that needs more than their summaries.
 * Nothing is committed. `choose` is asked again after each round, until it chooses no page.
 */
export async function unpacked<Item extends Entry, Summary extends Page>(
  pages: PageReader,
  snapshot: Snapshot,
  index: Index<Item, Summary>,
  choose: (snapshot: Snapshot) => readonly Entry[] | Promise<readonly Entry[]>,
): Promise<Snapshot> {
  let current = snapshot;
  for (;;) {
    const chosen = (await choose(current)).filter((entry) => isPage<Summary>(entry));
    if (chosen.length === 0) return current;
    const all = await settleAll(chosen.map((page) => loadPage<Item, Summary>(pages, page)));
    const draft = current.draft(current.stamp);
    for (const loaded of all) unpackPage(draft, index, loaded);
    current = draft.done();
  }
}
