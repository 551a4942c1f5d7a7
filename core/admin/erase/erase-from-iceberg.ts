import { isKind } from "../../base/errors.ts";
import { withRetries } from "../../base/supervise.ts";
import type { IcebergTableId } from "../../catalog/iceberg-tables.ts";
import { dropTable, publishTable } from "../../iceberg/publish.ts";
import { publishedOf, tableIdOf } from "../../iceberg/tables.ts";
import { icebergLease } from "../../scheduler/publish-iceberg.ts";
import type { EraseContext } from "./context.ts";

/**
 * Publishes the Iceberg tables of a stream and of the jobs that have ever read it, with nothing left of earlier rows, so that the
 * scrub can delete the files that had them. A table that this code can't publish is dropped, until a run that can.
 */
export async function eraseFromIceberg(
  { context, project, leases, signal }: EraseContext,
  stream: string,
  jobs: readonly string[],
): Promise<void> {
  const { catalog } = context;
  const tables = catalog.latest.all("icebergTable").filter(({ streams }) => streams.includes(stream));
  const ids = new Set<IcebergTableId>([
    `streams/${stream}`,
    ...jobs.map((job) => `jobs/${job}` as const),
    ...tables.map(({ id }) => id),
  ]);
  const known = project.iceberg ? publishedOf(project.streams, project.jobs) : [];
  for (const id of ids) {
    const published = known.find((each) => tableIdOf(each) === id);
    await withRetries(context, `erasing from "${stream}"`, signal, async () => {
      const snapshot = await catalog.snapshot();
      // A first publication may be under way, from a snapshot that still had the records.
      if (!snapshot.get("icebergTable", id) && !snapshot.get("lease", icebergLease(id))) return;
      await leases.own(icebergLease(id), signal, async ({ guard, signal: whileOwned }) => {
        const purging = published && publishTable(context, published, { keepMs: 0, purge: true }, guard, whileOwned);
        const isPurged = await purging?.catch((error: unknown) => {
          // Damage elsewhere must not keep the values in the table.
          if (isKind(error, "damaged")) return false;
          throw error;
        });
        if (!isPurged) await dropTable(context, id, guard);
      });
    });
  }
}
