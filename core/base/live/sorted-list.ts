/**
 * Items in order, in pages, so that adding or removing one moves only its own page. It is plain arrays, because operator
 * state is written to disk as it is. No page is empty.
 */
export type SortedList<T> = T[][];

export type Order<T> = (a: T, b: T) => number;

/** A page that passes this size is cut in two. */
const pageSizeMax = 1024;

/** The index of the first item for which `isBefore` is false. It must be true of some first items, and of no others. */
export function firstNotBefore<T>(items: readonly T[], isBefore: (item: T) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isBefore(items[middle] as T)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The index of the page that has the first item that is not before, or the number of pages if there is no such item. */
function pageIndex<T>(list: SortedList<T>, isBefore: (item: T) => boolean): number {
  return firstNotBefore(list, (page) => isBefore(page[page.length - 1] as T));
}

export function insertSorted<T>(list: SortedList<T>, item: T, order: Order<T>): void {
  const isBefore = (other: T): boolean => order(other, item) <= 0;
  const at = Math.min(pageIndex(list, isBefore), list.length - 1);
  const page = list[at];
  if (!page) {
    list.push([item]);
    return;
  }
  page.splice(firstNotBefore(page, isBefore), 0, item);
  if (page.length > pageSizeMax) list.splice(at + 1, 0, page.splice(pageSizeMax / 2));
}

/** Removes one item that is equal to this one in the order, and gives it. */
export function removeSorted<T>(list: SortedList<T>, item: T, order: Order<T>): T | undefined {
  const isBefore = (other: T): boolean => order(other, item) < 0;
  const at = pageIndex(list, isBefore);
  const page = list[at];
  if (!page) return undefined;
  const index = firstNotBefore(page, isBefore);
  if (order(page[index] as T, item) !== 0) return undefined;
  const [removed] = page.splice(index, 1);
  if (page.length === 0) list.splice(at, 1);
  return removed;
}

/** A list of items that are in order already. */
export function sortedListOf<T>(items: readonly T[]): SortedList<T> {
  const list: SortedList<T> = [];
  for (let from = 0; from < items.length; from += pageSizeMax / 2) list.push(items.slice(from, from + pageSizeMax / 2));
  return list;
}

/** The items from the first that is not before, for as long as `isWanted` is true of them. */
export function itemsFrom<T>(list: SortedList<T>, isBefore: (item: T) => boolean, isWanted: (item: T) => boolean): T[] {
  const items: T[] = [];
  for (let at = pageIndex(list, isBefore); at < list.length; at++) {
    const page = list[at] as T[];
    for (let index = items.length === 0 ? firstNotBefore(page, isBefore) : 0; index < page.length; index++) {
      if (!isWanted(page[index] as T)) return items;
      items.push(page[index] as T);
    }
  }
  return items;
}

export function firstItemFrom<T>(list: SortedList<T>, isBefore: (item: T) => boolean): T | undefined {
  const page = list[pageIndex(list, isBefore)];
  return page?.[firstNotBefore(page, isBefore)];
}

export function lastItemBefore<T>(list: SortedList<T>, isBefore: (item: T) => boolean): T | undefined {
  const at = pageIndex(list, isBefore);
  const page = list[at];
  const index = page ? firstNotBefore(page, isBefore) : 0;
  return index > 0 ? page?.[index - 1] : list[at - 1]?.at(-1);
}

/** The item at a rank, counting from 0. A negative rank counts back from the end, as for `Array.at`. */
export function itemAt<T>(list: SortedList<T>, rank: number): T | undefined {
  let left = rank < 0 ? -rank - 1 : rank;
  for (let step = 0; step < list.length; step++) {
    const page = list[rank < 0 ? list.length - 1 - step : step] as T[];
    if (left < page.length) return page[rank < 0 ? page.length - 1 - left : left];
    left -= page.length;
  }
  return undefined;
}
