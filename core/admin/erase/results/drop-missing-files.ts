import { layerIndex } from "../../../catalog/job/layers.ts";
import { retireOutboxEntry } from "../../../catalog/job/outbox.ts";
import { isStored } from "../../../catalog/objects.ts";
import { findItems } from "../../../storage/index/read-index.ts";
import { recomputeResults } from "../../repair-results.ts";
import { type CodedErasure, retrying } from "./job-erasure.ts";

/** A restored backup lists files that an erasure has deleted since. Their rows are computed again, as by a repair. */
export async function dropMissingFiles(erasure: CodedErasure): Promise<void> {
  const { code: job } = erasure;
  const { context, signal } = erasure.erasing;
  const { catalog, store, tasks } = context;
  const { layers, queued } = await retrying(erasure, async () => {
    const snapshot = await catalog.snapshot();
    const listed = await findItems(tasks.pages, snapshot, layerIndex(job.name), () => true);
    const folder = `jobs/${job.name}/`;
    const stored = new Set<string>();
    for await (const { key } of store.list(folder)) stored.add(key);
    const isMissing = ({ file }: Pick<(typeof listed)[number], "file">): boolean =>
      isStored(file) && file.key.startsWith(folder) && !stored.has(file.key);
    return { layers: listed.filter(isMissing), queued: snapshot.all("outbox", job.name).filter(isMissing) };
  });
  if (queued.length > 0)
    await retrying(erasure, () =>
      catalog.commit((draft) => {
        for (const entry of queued) retireOutboxEntry(draft, job.name, entry);
      }),
    );
  for (const layer of layers) {
    const outcome = await retrying(erasure, () => recomputeResults(context, job, layer.ranges, layer, signal));
    context.logger.warn({ job: job.name }, `A file of the results of "${job.name}" is not in the store. ${outcome}`);
  }
}
