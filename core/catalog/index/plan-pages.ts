import { limits } from "../../base/limits.ts";
import { type Entry, heightOf, isPage } from "./pages.ts";

/** A page has at least this share of the entries that it may, so that the tree stays shallow. */
const fillMin = 1 / 8;

export interface PackingRules<T> {
  /** Lower is older. A page has the age of its oldest entry. */
  ageOf(entry: T): number;
  /** Only entries of one kind share a page. */
  kindOf(entry: T): string;
}

/**
 * The entries of each page that is to be written, or none if the catalog has few enough. Items and pages each have a
 * bound that doesn't depend on how much is below them, so a longer history makes a taller tree and no larger catalog.
 */
export function planPages<T extends Entry>(entries: readonly T[], rules: PackingRules<T>): T[][] {
  const { pageEntriesMax, rootPagesMax } = limits;
  if (entries.length <= Math.min(rootPagesMax, pageEntriesMax)) return [];
  const sorted = entries.toSorted((a, b) => rules.ageOf(a) - rules.ageOf(b));
  const pages = sorted.filter((entry) => isPage(entry));
  const items = sorted.filter((entry) => !isPage(entry));

  // Expiry unpacks the oldest page and takes its items one at a time, so packing the rest again would be wasted.
  const oldestPaged = pages[0] ? rules.ageOf(pages[0]) : -Infinity;
  const leftOver = items.slice(0, pageEntriesMax).filter((item) => rules.ageOf(item) < oldestPaged).length;
  // The newest stay too, since most reads are of them, and they are still being compacted.
  const settled = items.slice(leftOver, Math.max(items.length - limits.recentEntriesKept, 0));
  const ofItems = settled.length >= pageEntriesMax ? pagesOfLargestKind(settled, rules) : [];
  if (ofItems.length > 0) return ofItems;
  return pages.length > rootPagesMax ? pagesOfLargestKind(pages, rules) : [];
}

function pagesOfLargestKind<T extends Entry>(entries: readonly T[], { kindOf }: PackingRules<T>): T[][] {
  const { pageEntriesMax, pagesPerCommitMax } = limits;
  const kinds = new Map<string, T[]>();
  for (const entry of entries) {
    const kind = `${heightOf(entry)} ${kindOf(entry)}`;
    const alike = kinds.get(kind) ?? [];
    alike.push(entry);
    kinds.set(kind, alike);
  }
  const largest = [...kinds.values()].reduce((most, alike) => (alike.length > most.length ? alike : most));
  if (largest.length < Math.max(pageEntriesMax * fillMin, 2)) return [];
  const fullPages = Math.floor(largest.length / pageEntriesMax);
  const count = Math.min(Math.max(fullPages, 1), pagesPerCommitMax);
  return Array.from({ length: count }, (_, at) => largest.slice(at * pageEntriesMax, (at + 1) * pageEntriesMax));
}
