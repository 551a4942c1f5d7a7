import { invalid } from "../../../base/errors.ts";
import type { JobSpec } from "../../../builder/job.ts";
import { claimOf } from "../../../catalog/job/sink-claims.ts";
import type { Snapshot } from "../../../catalog/snapshot.ts";
import type { SinkConnector } from "../../../ports/sink.ts";

/** Which of a job's sinks a takeover concerns. Sinks are matched by name. */
export interface TakeoverPlan {
  /** Those that the old job has now. */
  readonly moving: readonly SinkConnector<never>[];
  /** Those that an earlier takeover between the two has moved, which may have been cut short. */
  readonly moved: readonly SinkConnector<never>[];
  /** The old job's sinks that the new one doesn't declare. */
  readonly left: readonly string[];
}

/** It throws if the two jobs are not ones between which a sink can move. */
export function planTakeover(snapshot: Snapshot, job: JobSpec, old: string): TakeoverPlan {
  checkJobs(snapshot, job, old);
  const isOlds = (sink: string): boolean =>
    claimOf(snapshot, old, sink).holder === old &&
    (snapshot.get("sink", sink, old) ?? snapshot.get("sinkClaim", sink, old)) !== undefined;
  const moving = job.sinks.filter(({ name }) => isOlds(name) || claimOf(snapshot, job.name, name).holder === old);
  const moved = job.sinks.filter(({ name }) => claimOf(snapshot, old, name).holder === job.name);
  const left = snapshot
    .ids("sink", old)
    .filter((sink) => !job.sinks.some(({ name }) => name === sink))
    .sort();
  if (moving.length + moved.length === 0) {
    const has = left.length > 0 ? `It feeds ${left.map((name) => `"${name}"`).join(", ")}.` : "It feeds none now.";
    throw invalid(
      `Job "${old}" feeds no sink with the name of one of "${job.name}". ${has}`,
      `Give "${job.name}" the same sinks, and replaces: "${old}". "continuum status" shows which job has each sink.`,
    );
  }
  for (const { name } of moving) {
    const awaited = snapshot.get("sink", name, old)?.awaits;
    if (awaited === undefined) continue;
    throw invalid(
      `Effect "${name}" has yet to make its last calls for job "${awaited}", from which "${old}" took it over.`,
      'Let a run make them, such as "continuum run --once", and try again.',
    );
  }
  return { moving, moved, left };
}

function checkJobs(snapshot: Snapshot, job: JobSpec, old: string): void {
  if (job.name === old) throw invalid(`Job "${old}" can't take over from itself.`, "Name the old job with --from.");
  if (!snapshot.get("job", old)) {
    const others = snapshot.ids("job").filter((name) => snapshot.ids("sink", name).length > 0);
    throw invalid(
      `No job called "${old}" has run in this project.`,
      others.length > 0 ? `The jobs that feed sinks are: ${others.join(", ")}.` : "No job here feeds a sink.",
    );
  }
  const version = snapshot.get("job", job.name)?.version;
  if (version !== job.version) {
    throw invalid(
      `Job "${job.name}" has not run${version === undefined ? "" : " with this code"}, so it is not caught up.`,
      `Run it beside "${old}" first, with replaces: "${old}" so that its sinks stand by. Nothing was changed.`,
    );
  }
}
