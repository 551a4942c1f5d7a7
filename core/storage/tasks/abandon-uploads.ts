import type { Catalog } from "../../catalog/catalog.ts";
import type { StoredFile } from "../../catalog/entries.ts";
import { tableOwning } from "../../catalog/iceberg-tables.ts";
import { forgetUpload, listedFiles, retireFile } from "../../catalog/objects.ts";
import type { PageReader } from "../cache/page-cache.ts";
import { wholeCatalog } from "../index/whole-catalog.ts";

/** Makes garbage of those of a failed task's uploads that are not listed. Its commit may have only reported failure. */
export async function abandonUploads(catalog: Catalog, pages: PageReader, files: readonly StoredFile[]): Promise<void> {
  const { result: ended, snapshot } = await catalog.commit((draft) => {
    const others = files.filter(({ key }) => !draft.get("upload", key));
    for (const file of files.filter(({ key }) => draft.get("upload", key))) {
      forgetUpload(draft, file.key);
      retireFile(draft, file);
    }
    return others;
  });
  if (ended.length === 0) return;

  // Each of the others was either listed or cancelled. Only a page that was written after a file can list it.
  const first = ended.reduce((least, { stamp }) => Math.min(least, stamp), Infinity);
  const whole = await wholeCatalog(pages, snapshot, ({ file }) => file.stamp >= first);
  const listed = new Set(
    [...listedFiles(whole.snapshot), ...whole.pages.map(({ file }) => file)].map(({ key }) => key),
  );
  // An Iceberg table lists its files in its manifests. If it has been published since a file was stored, it may have that.
  const mayBePublished = ({ key, stamp }: StoredFile): boolean =>
    (tableOwning(snapshot, key)?.state.stamp ?? 0) >= stamp;
  const unlisted = ended.filter((file) => !listed.has(file.key) && !mayBePublished(file));
  if (unlisted.length === 0) return;
  await catalog.commit((draft) => {
    for (const file of unlisted) retireFile(draft, file);
  });
}
