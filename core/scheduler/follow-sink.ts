import { limits } from "../base/limits.ts";
import { rethrowAsTransient, supervise, withRetries } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import { jobLease } from "../catalog/leases.ts";
import { changedSince, type Watched, waitForChange } from "../catalog/watch.ts";
import type { DeliveryContext } from "../engine/sinks/deliverer.ts";
import { Deliverer } from "../engine/sinks/deliverer.ts";
import type { SinkConnector } from "../ports/sink.ts";

import type { LeaseContext, Ownership } from "./lease-holder.ts";
import type { PollContext } from "./polling.ts";
import { entriesOf, pollMs } from "./polling.ts";

/** What feeding a sink uses. */
export interface SinkLoopContext extends LeaseContext, DeliveryContext, PollContext {}

export function sinkLease(job: JobSpec, sink: SinkConnector<never>): string {
  return `sink "${sink.name}" of job "${job.name}"`;
}

/** Feeds a sink until stopped. No fault of a sink ends the run, not even a wrong config. */
export function followSink(
  context: SinkLoopContext,
  job: JobSpec,
  sink: SinkConnector<never>,
  { guard, signal }: Ownership,
): Promise<void> {
  const deliverer = new Deliverer(context, job, sink, guard);
  const entries = entriesOf(job);
  const watched: Watched = (snapshot) => [...entries(snapshot), snapshot.get("sink", sink.name, job.name)?.retryAt];
  let isNews = changedSince(watched, undefined);
  const turn = async (): Promise<void> => {
    const snapshot = await context.catalog.snapshot();
    const isPartial = isNews(snapshot) && (await deliverer.deliver(snapshot, signal));
    if (isPartial) return;
    isNews = changedSince(watched, snapshot);
    await waitForChange(context, isNews, pollMs(context, snapshot, [jobLease(job)], limits.backoffMsMin), signal);
  };
  return supervise(context, `feeding ${sinkLease(job, sink)}`, signal, () => turn().catch(rethrowAsTransient)).finally(
    () => deliverer.close(),
  );
}

/** Makes every delivery that is due, and returns. */
export async function deliverAll(
  context: SinkLoopContext,
  job: JobSpec,
  sink: SinkConnector<never>,
  { guard, signal }: Ownership,
): Promise<void> {
  const deliverer = new Deliverer(context, job, sink, guard);
  const deliver = async (): Promise<boolean> => deliverer.deliver(await context.catalog.snapshot(), signal);
  try {
    while (await withRetries(context, `feeding ${sinkLease(job, sink)}`, signal, deliver));
  } finally {
    await deliverer.close();
  }
}
