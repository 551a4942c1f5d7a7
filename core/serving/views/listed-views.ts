import type { Budget } from "../../base/budget.ts";
import { isKind, NotFoundError } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { remembered } from "../../base/remembered.ts";
import type { JobSpec } from "../../builder/job.ts";
import type { ViewEntry } from "../../catalog/entries.ts";
import { type Snapshot, timeOf } from "../../catalog/snapshot.ts";
import { viewJobName } from "../../catalog/views.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { planView } from "./plan-view.ts";
import { parseViewRequest } from "./view-request.ts";
import { storeBytesMax } from "./view-storage.ts";

/**
 * Gives the catalog's views as jobs, so that their records can be saved as they expire. Only a process with views in memory
 * deletes those that are too old or too large, so such views are left out here, or they could grow for ever.
 */
export function viewLister(streams: readonly StreamSpec[], budget: Budget): (snapshot: Snapshot) => JobSpec[] {
  const streamOf = (name: string): StreamSpec => {
    const stream = streams.find((each) => each.name === name);
    if (stream) return stream;
    throw new NotFoundError(`There is no stream "${name}".`, "Add it to the config.");
  };
  const jobOf = remembered(({ id, request }: ViewEntry): JobSpec | undefined => {
    try {
      return planView(parseViewRequest(request), streamOf, id);
    } catch (error) {
      // The config no longer has a stream or a column that the view uses.
      if (isKind(error, "invalid")) return undefined;
      throw error;
    }
  });
  return (snapshot) =>
    snapshot
      .all("view")
      .filter(({ askedAt }) => timeOf(snapshot.stamp) - askedAt <= limits.viewKeepMs)
      .filter(({ id }) => savedBytesOf(snapshot, id) <= storeBytesMax(budget))
      .flatMap((view) => jobOf(view) ?? []);
}

function savedBytesOf(snapshot: Snapshot, id: string): number {
  const pieces = Object.values(snapshot.get("job", viewJobName(id))?.saved ?? {}).flatMap((saved) => saved.pieces);
  return pieces.reduce((sum, { bytes }) => sum + bytes, 0);
}
