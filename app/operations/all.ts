import type { Continuum } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";
import { actions } from "./actions.ts";
import { diffs } from "./diffs.ts";
import { erasing } from "./erase.ts";
import { ingestion } from "./ingest.ts";
import { inspections } from "./inspections.ts";
import { live } from "./live.ts";
import { maintenance } from "./maintenance.ts";
import { queries } from "./queries.ts";
import { reruns } from "./reruns.ts";
import { sealing } from "./sealing.ts";
import { sqlQueries } from "./sql.ts";
import { takeovers } from "./takeover.ts";

/** Everything that can be asked of an open project, in a program or over HTTP. */
export type Operations = Omit<Continuum, "serve" | "close">;

export function allOperations(project: OpenProject): Operations {
  return {
    ...actions(project),
    ...reruns(project),
    ...takeovers(project),
    ...sealing(project),
    ...diffs(project),
    ...ingestion(project),
    ...erasing(project),
    ...queries(project),
    ...sqlQueries(project),
    ...inspections(project),
    ...maintenance(project),
    ...live(project),
  };
}
