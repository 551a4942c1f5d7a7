import type { Budget } from "../../base/budget.ts";
import { remembered } from "../../base/remembered.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import type { InlineFile, StoredFile, ViewEntry } from "../../catalog/entries.ts";
import type { Layer } from "../../catalog/job/entries.ts";
import { isStored } from "../../catalog/objects.ts";
import type { Draft, Snapshot } from "../../catalog/snapshot.ts";
import { deleteView, isOwned, viewJobName } from "../../catalog/views.ts";
import { formatSize, OverBudgetError } from "../budget/budget.ts";
import { refuseView } from "./view-entries.ts";

/** What all views together may keep in the catalog, which every process holds in memory. */
export const viewCatalogBytesMax = 64 * 1024 * 1024;
/** The share of the `disk` budget that one view may keep in the store. All together may keep the whole of it. */
const storeShareMax = 1 / 8;

type Location = "store" | "catalog";
type Sizes = Readonly<Record<Location, number>>;

export function storeBytesMax(budget: Budget): number {
  return budget.diskBytes * storeShareMax;
}

export function tooLargeToStore(budget: Budget): OverBudgetError {
  const problem = `The view needs to store more than the ${formatSize(storeBytesMax(budget))} that one view may.`;
  return new OverBudgetError(budget, "disk", problem);
}

/** Brings what views keep, in the store and in the catalog, back within its limits, if it has passed them. */
export async function limitStorage(catalog: Catalog, budget: Budget): Promise<void> {
  if (isStorageOver(catalog.latest, budget)) await catalog.commit((draft) => freeStorage(draft, budget));
}

export function hasStoredFiles(snapshot: Snapshot, id: string): boolean {
  const view = snapshot.get("view", id);
  return view !== undefined && sizesOf(snapshot, view).store > 0;
}

/** Whether `freeStorage` has anything to do. */
export function isStorageOver(snapshot: Snapshot, budget: Budget): boolean {
  const sizes = snapshot.all("view").map((view) => sizesOf(snapshot, view));
  const total = (location: Location): number => sizes.reduce((sum, each) => sum + each[location], 0);
  return (
    sizes.some(({ store }) => store > storeBytesMax(budget)) ||
    total("store") > budget.diskBytes ||
    total("catalog") > viewCatalogBytesMax
  );
}

export function freeStorage(draft: Draft, budget: Budget): void {
  for (const view of draft.all("view")) {
    if (sizesOf(draft, view).store > storeBytesMax(budget)) refuseView(draft, view.id, tooLargeToStore(budget), budget);
  }
  shrinkTo(draft, budget, "store", budget.diskBytes);
  shrinkTo(draft, budget, "catalog", viewCatalogBytesMax);
}

/** Views that aren't running are deleted first, since they can be asked for again. Then the largest are stopped. */
function shrinkTo(draft: Draft, budget: Budget, location: Location, bytesMax: number): void {
  const views = draft.all("view").map((view) => ({ view, bytes: sizesOf(draft, view)[location] }));
  const saved = views.filter(({ view, bytes }) => bytes > 0 && !isOwned(draft, view.id));
  const live = views.filter(({ view }) => isOwned(draft, view.id));
  let total = views.reduce((sum, { bytes }) => sum + bytes, 0);
  for (const { view, bytes } of saved.sort((a, b) => a.view.askedAt - b.view.askedAt)) {
    if (total <= bytesMax) return;
    deleteView(draft, view.id);
    total -= bytes;
  }
  const problem = `Views may keep ${formatSize(bytesMax)} in the ${location} together, and this one is the largest.`;
  for (const { view, bytes } of live.sort((a, b) => b.bytes - a.bytes)) {
    if (total <= bytesMax) return;
    refuseView(draft, view.id, new OverBudgetError(budget, "disk", problem), budget);
    total -= bytes;
  }
}

/** An entry or a list is the same object until a commit changes it, so only the views that have changed are measured again. */
const sizesOfEntry = remembered((view: ViewEntry) => sizesOfFiles(view.saved, JSON.stringify(view.request).length));
const sizesOfList = remembered((layers: readonly Layer[]) => sizesOfFiles(layers, 0));

function sizesOf(snapshot: Snapshot, view: ViewEntry): Sizes {
  const name = viewJobName(view.id);
  const parts = [
    sizesOfEntry(view),
    sizesOfList(snapshot.all("layer", name)),
    sizesOfList(snapshot.all("changelog", name)),
  ];
  const total = (location: Location): number => parts.reduce((sum, sizes) => sum + sizes[location], 0);
  return { store: total("store"), catalog: total("catalog") + (snapshot.get("plan", name)?.length ?? 0) };
}

function sizesOfFiles(entries: readonly { readonly file: StoredFile | InlineFile }[], otherBytes: number): Sizes {
  const sizes = { store: 0, catalog: otherBytes };
  for (const { file } of entries) {
    if (isStored(file)) sizes.store += file.bytes;
    else sizes.catalog += file.base64.length;
  }
  return sizes;
}
