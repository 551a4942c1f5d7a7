import { allTime } from "../../base/time/ranges.ts";
import type { JobEntry } from "../entries.ts";
import type { Snapshot } from "../snapshot.ts";
import { noCoverage } from "../streams/coverage.ts";
import type { JobVersion } from "./transitions.ts";

export function jobIn(snapshot: Snapshot, job: JobVersion): JobEntry {
  const { name, version } = job;
  const slices = [{ ...allTime, version, coverage: noCoverage }];
  const unrun = {
    version,
    versions: [version],
    revision: 0,
    slices,
    extents: [],
    gaps: [],
    rebuilding: [],
    keptFrom: allTime.from,
  };
  return snapshot.get("job", name) ?? unrun;
}
