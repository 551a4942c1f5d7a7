import { formatInstant } from "../base/time/instant.ts";
import { placeHold, releaseHold } from "../catalog/holds.ts";
import { listedFiles } from "../catalog/objects.ts";
import { timeOf } from "../catalog/snapshot.ts";
import type { RefreshContext } from "../engine/refresh/refresh.ts";
import { writeBackup } from "./backup-file.ts";
import type { BackupReport } from "./reports.ts";

/**
 * Writes the catalog to a file, and keeps the sweeper from its objects for `keepMs`. The snapshot is that of the commit
 * which places the hold, so no object can be swept in between.
 */
export async function backup(
  { catalog, host }: Pick<RefreshContext, "catalog" | "host">,
  path: string,
  keepMs: number,
): Promise<BackupReport> {
  const id = `backup-${host.newId()}`;
  const { snapshot } = await catalog.commit((draft) =>
    placeHold(draft, { id, from: draft.stamp, to: draft.stamp + 1 }, keepMs),
  );
  try {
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
