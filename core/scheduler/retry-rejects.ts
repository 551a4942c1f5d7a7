import { settleAll } from "../base/concurrency.ts";
import { ContinuumError, invalid } from "../base/errors.ts";
import { withRetries } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import type { Catalog } from "../catalog/catalog.ts";
import { requestSinkRetry } from "../catalog/job/sinks.ts";
import type { Snapshot } from "../catalog/snapshot.ts";
import { countRejects, nextRetries, rejectsOf } from "../engine/sinks/sink-rejects.ts";
import { currentEntry } from "../engine/versions.ts";
import type { SinkConnector } from "../ports/sink.ts";
import type { SinkLoopContext } from "./follow-sink.ts";
import { deliverAll, sinkLease } from "./follow-sink.ts";
import { withLeases } from "./with-leases.ts";

/** Offers a job's sinks the rows that they have refused. Where a live run has a sink, it waits for that run to do so. */
export async function retrySinkRejects(
  context: SinkLoopContext,
  job: JobSpec,
  signal: AbortSignal,
): Promise<{ accepted: number; rejected: number }> {
  if (job.sinks.length === 0) {
    throw invalid(
      `Job "${job.name}" has no sinks, and only the rows that a sink has refused can be tried again.`,
      `To compute its own rejects again, run "continuum rerun ${job.name}".`,
    );
  }
  const { catalog } = context;
  const doing = `retrying the rejects of "${job.name}"`;
  const { result: sinks, snapshot: before } = await withRetries(context, doing, signal, () =>
    askForRetry(context.catalog, job),
  );

  await withLeases(context, signal, (leases, stop) => {
    const retries = sinks.map((sink) =>
      leases.own(
        sinkLease(job, sink),
        stop,
        (ownership) => deliverAll(context, job, sink, ownership),
        async () => isRetried(await catalog.snapshot(), job, sink),
      ),
    );
    return settleAll(retries);
  });
  signal.throwIfAborted();

  const countIn = (snapshot: Snapshot): number =>
    countRejects(job.sinks.flatMap(({ name }) => rejectsOf(snapshot, job.name, name)));
  const rejected = countIn(await withRetries(context, doing, signal, () => catalog.snapshot()));
  return { accepted: Math.max(countIn(before) - rejected, 0), rejected };
}

/** The request is in the catalog, so whichever process has each sink sees it. It gives the sinks that have rejects. */
function askForRetry(catalog: Catalog, job: JobSpec): Promise<{ result: SinkConnector<never>[]; snapshot: Snapshot }> {
  return catalog.commit((draft) => {
    const asked: SinkConnector<never>[] = [];
    for (const sink of job.sinks) {
      const entry = draft.get("sink", sink.name, job.name);
      if (!entry?.rejects) continue;
      currentEntry(draft, job);
      requestSinkRetry(draft, job.name, sink.name);
      asked.push(sink);
    }
    return asked;
  });
}

/** Whether the run that has a sink has made the retry. It throws if that run can't. */
function isRetried(snapshot: Snapshot, job: JobSpec, { name }: SinkConnector<never>): boolean {
  const entry = snapshot.get("sink", name, job.name);
  if (!entry || nextRetries(rejectsOf(snapshot, job.name, name), entry).length === 0) return true;
  if (!entry.failure) return false;
  throw new ContinuumError("unavailable", {
    problem: `Sink "${name}" of job "${job.name}" is failing: ${entry.failure.message}`,
    remedy: "The run that has it will try its rejects again once it works.",
  });
}
