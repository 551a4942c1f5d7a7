import {
  insertSorted,
  type Order,
  removeSorted,
  type SortedList,
  sortedListOf,
} from "../../../base/live/sorted-list.ts";

export function changeSorted<T>(list: SortedList<T>, item: T, order: Order<T>, sign: 1 | -1): void {
  if (sign > 0) insertSorted(list, item, order);
  else removeSorted(list, item, order);
}

/** Adds items that are in order already. An empty list takes them without comparing any. */
export function mergeSorted<T>(list: SortedList<T>, items: readonly T[], order: Order<T>): void {
  if (list.length === 0) for (const page of sortedListOf(items)) list.push(page);
  else for (const item of items) insertSorted(list, item, order);
}
