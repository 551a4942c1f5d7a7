import { formatInstant } from "../base/time/instant.ts";
import { placeHold, releaseHold } from "../catalog/holds.ts";
import { listedFiles } from "../catalog/objects.ts";
import { timeOf } from "../catalog/snapshot.ts";
import type { RefreshContext } from "../engine/refresh/refresh.ts";
import { wholeCatalog } from "../storage/index/whole-catalog.ts";
import { writeBackup } from "./backup-file.ts";
import type { BackupReport } from "./reports.ts";

/**
 * Writes the catalog to a file, and keeps the sweeper from its objects for `keepMs`. The snapshot is that of the commit
 * which places the hold, so no object can be swept in between. It has every entry of the indexes, so that a restore needs
 * none of their pages.
 */
export async function backup(
  { catalog, host, tasks }: Pick<RefreshContext, "catalog" | "host" | "tasks">,
  path: string,
  keepMs: number,
): Promise<BackupReport> {
  const id = `backup-${host.newId()}`;
  const held = await catalog.commit((draft) =>
    placeHold(draft, { id, from: draft.stamp, to: draft.stamp + 1 }, keepMs),
  );
  try {
    const { snapshot } = await wholeCatalog(tasks.pages, held.snapshot);
    return {
      takenAt: formatInstant(timeOf(snapshot.stamp)),
      entries: await writeBackup(path, snapshot),
      objects: listedFiles(snapshot).length,
      keptUntil: formatInstant(timeOf(snapshot.stamp) + keepMs),
    };
  } catch (error) {
    // A hold that can't be lifted expires.
    await catalog.commit((draft) => releaseHold(draft, id)).catch(() => {});
    throw error;
  }
}
