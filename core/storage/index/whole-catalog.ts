import { settleAll } from "../../base/concurrency.ts";
import { isKind } from "../../base/errors.ts";
import type { Page } from "../../catalog/entries.ts";
import type { Entry, Index } from "../../catalog/index/pages.ts";
import { isPage } from "../../catalog/index/pages.ts";
import { layerIndex } from "../../catalog/job/layers.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { segmentIndex } from "../../catalog/stream/segments.ts";
import type { PageReader } from "../cache/page-cache.ts";
import { unpacked } from "./read-index.ts";

export interface WholeCatalog {
  /** It lists every segment and result file itself, and has the pages that did as garbage. */
  readonly snapshot: Snapshot;
  readonly pages: readonly Page[];
}

/**
 * Unpacks every index in a copy of a snapshot, for work such as a backup, whose size is that of all history anyway.
 * A page that `shouldUnpack` refuses stays as it is, with all that is below it.
 */
export async function wholeCatalog(
  reader: PageReader,
  snapshot: Snapshot,
  shouldUnpack: (page: Page) => boolean | Promise<boolean> = () => true,
): Promise<WholeCatalog> {
  const indexes: Index<Entry, Page>[] = [
    ...snapshot.ids("stream").map(segmentIndex),
    ...snapshot.ids("job").map(layerIndex),
  ];
  const pages: Page[] = [];
  const asked = new Set<string>();
  let whole = snapshot;
  for (const index of indexes) {
    whole = await unpacked(reader, whole, index, async (seen) => {
      const fresh = index.roots(seen).filter((entry): entry is Page => isPage(entry) && !asked.has(entry.id));
      const answers = await settleAll(fresh.map(async (page) => shouldUnpack(page)));
      const chosen = fresh.filter((_, at) => answers[at]);
      for (const { id } of fresh) asked.add(id);
      for (const page of chosen) pages.push(page);
      return chosen;
    });
  }
  return { snapshot: whole, pages };
}

/** False if a page is missing or corrupt, and this machine has no copy of it. */
export async function isReadable(reader: PageReader, { file }: Page): Promise<boolean> {
  try {
    await reader.read(file);
    return true;
  } catch (error) {
    if (isKind(error, "damaged")) return false;
    throw error;
  }
}
