import { ContinuumError, messageOf } from "../../base/errors.ts";
import type { JobSpec } from "../../builder/job.ts";
import { claimOf } from "../../catalog/job/sink-claims.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import type { JobPlan } from "../../operators/common/evaluation/evaluation.ts";
import type { ConnectContext, Connector } from "../../ports/connector.ts";
import type { Log } from "../../ports/log.ts";
import type { SinkConnector, SinkContext } from "../../ports/sink.ts";

/** What it takes to connect to a sink. */
export interface SinkConnectContext extends ConnectContext {
  /** The `log` that the config names, if it names one. */
  readonly log: Connector<"log", Log> | undefined;
}

/** What a sink is told of the job that feeds it. */
export function sinkContextOf(
  { root, directory, clock, log }: SinkConnectContext,
  snapshot: Snapshot,
  job: JobPlan,
  sink: SinkConnector<never>,
): SinkContext {
  const id = `${snapshot.get("project", "project")?.id}/${claimOf(snapshot, job.name, sink.name).origin}/${sink.name}`;
  return { root, directory, clock, log, job: job.name, id, columns: job.plan.columns };
}

/** Names the sink in an error. One that isn't ours is taken to be transient. */
export function explainSinkFailure(job: JobSpec, sink: SinkConnector<never>, cause: unknown): ContinuumError {
  const failed = `Sink "${sink.name}" of job "${job.name}" failed`;
  if (cause instanceof ContinuumError)
    return new ContinuumError(cause.kind, { problem: `${failed}: ${cause.problem}`, remedy: cause.remedy, cause });
  return new ContinuumError("unavailable", {
    problem: `${failed}: ${messageOf(cause)}`,
    remedy: "Its changes are kept until it takes them.",
    cause,
  });
}
