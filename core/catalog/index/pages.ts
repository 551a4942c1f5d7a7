import { conflict } from "../../base/errors.ts";
import type { Page } from "../entries.ts";
import { listFile, retireFile } from "../objects.ts";
import type { Draft, Snapshot } from "../snapshot.ts";

// The catalog lists only the recent segments and result files one by one. Older ones are packed into pages, which are
// immutable objects in the store, and those into higher pages. A page's entry sums up all that is below it, so planning
// needs no page, and a reader fetches only those that concern it. To change an entry, a commit first unpacks its pages.

export interface Entry {
  readonly id: string;
}

/** One stream's segments or one job's result files, as `Item`s, with the pages that sum them up. */
export interface Index<Item extends Entry, Summary extends Page> {
  /** Where its pages are in the store. */
  readonly folder: string;
  /** The entries that are in the catalog itself. */
  roots(snapshot: Snapshot): readonly (Item | Summary)[];
  get(snapshot: Snapshot, id: string): Item | Summary | undefined;
  /** An entry as its page stores it, with any change that has since been made to the page as a whole. */
  inherit(page: Summary, entry: Item | Summary): Item | Summary;
  /** These two move an entry between the catalog and a page, so they neither list nor retire its files. */
  add(draft: Draft, entry: Item | Summary): void;
  remove(draft: Draft, entry: Item | Summary): void;
}

/** A page, and the entries that its file stores. */
export interface LoadedPage<Item, Summary> {
  readonly page: Summary;
  readonly entries: readonly (Item | Summary)[];
}

export function isPage<Summary extends Page>(entry: Entry | Summary): entry is Summary {
  return "height" in entry;
}

/** A segment or a result file has height 0. */
export function heightOf(entry: Entry | Page): number {
  return "height" in entry ? entry.height : 0;
}

/** Replaces some entries with the page that has been written of them. It throws if any has changed since. */
export function packPage<Item extends Entry, Summary extends Page>(
  draft: Draft,
  index: Index<Item, Summary>,
  { page, entries }: LoadedPage<Item, Summary>,
): void {
  for (const entry of entries) {
    if (JSON.stringify(index.get(draft, entry.id)) !== JSON.stringify(entry))
      throw conflict(`Another process has changed an entry that was being packed into ${index.folder}.`);
    index.remove(draft, entry);
  }
  listFile(draft, page.file);
  index.add(draft, page);
}

/** Replaces a page with its entries, unless another commit has done so. */
export function unpackPage<Item extends Entry, Summary extends Page>(
  draft: Draft,
  index: Index<Item, Summary>,
  loaded: LoadedPage<Item, Summary>,
): void {
  const page = index.get(draft, loaded.page.id);
  if (!page || !isPage<Summary>(page)) return;
  retirePage(draft, index, page);
  for (const entry of loaded.entries) index.add(draft, index.inherit(page, entry));
}

export function retirePage<Item extends Entry, Summary extends Page>(
  draft: Draft,
  index: Index<Item, Summary>,
  page: Summary,
): void {
  index.remove(draft, page);
  retireFile(draft, page.file);
}

/** Whether an object in the store is a page of any index. */
export function isPageKey(key: string): boolean {
  return key.split("/")[2] === "index";
}
