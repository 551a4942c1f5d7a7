import { jobLease } from "../../catalog/leases.ts";
import { limits } from "../../limits.ts";
import type { JobSpec } from "../../plan/job.ts";
import type { SinkConnector } from "../../ports/sink.ts";
import type { Runtime } from "../../runtime.ts";
import { subtract } from "../../time/ranges.ts";
import { jobIn } from "../refresh/slices.ts";
import type { CatchUp } from "../run/catch-up.ts";
import type { Ownership } from "../run/owner.ts";
import { differs, entriesOf, nextChange, outlast, persist, pollMs, repeat, type Watched } from "../run/persist.ts";
import { Deliverer } from "./deliverer.ts";
import { settledTimes } from "./outbox.ts";

export function sinkLease(job: JobSpec, sink: SinkConnector<never>): string {
  return `sink "${sink.name}" of job "${job.name}"`;
}

/** Feeds a sink until stopped. No fault of a sink ends the run, not even a wrong config. */
export function followSink(
  runtime: Runtime,
  job: JobSpec,
  sink: SinkConnector<never>,
  { guard, signal }: Ownership,
): Promise<void> {
  const deliverer = new Deliverer(runtime, job, sink, guard);
  const entries = entriesOf(job);
  const watched: Watched = (snapshot) => [...entries(snapshot), snapshot.get("sink", sink.name, job.name)?.retryAt];
  let isNews = differs(watched, undefined);
  const turn = async (): Promise<void> => {
    const snapshot = await runtime.catalog.snapshot();
    const isPartial = isNews(snapshot) && (await deliverer.deliver(snapshot, signal));
    if (isPartial) return;
    isNews = differs(watched, snapshot);
    await nextChange(runtime, isNews, pollMs(runtime, snapshot, [jobLease(job)], limits.backoffMsMin), signal);
  };
  return repeat(runtime, `feeding ${sinkLease(job, sink)}`, signal, () => turn().catch(outlast)).finally(() =>
    deliverer.close(),
  );
}

export async function catchUpSink(
  { runtime, owner, signal }: CatchUp,
  job: JobSpec,
  sink: SinkConnector<never>,
): Promise<void> {
  const target = await runtime.catalog.snapshot();
  const isDone = async (): Promise<boolean> => {
    const snapshot = await runtime.catalog.snapshot();
    const entry = snapshot.get("sink", sink.name, job.name);
    if (!entry || entry.failure) return true;
    const isWaiting = snapshot
      .all("outbox", job.name)
      .some(({ revision }) => revision > entry.cursor.revision && revision <= jobIn(target, job).revision);
    return !isWaiting && subtract(settledTimes(target, job), entry.cursor.given).length === 0;
  };
  await owner.own(sinkLease(job, sink), signal, (ownership) => deliverAll(runtime, job, sink, ownership), isDone);
}

/** Makes every delivery that is due, and returns. */
export async function deliverAll(
  runtime: Runtime,
  job: JobSpec,
  sink: SinkConnector<never>,
  { guard, signal }: Ownership,
): Promise<void> {
  const deliverer = new Deliverer(runtime, job, sink, guard);
  const deliver = async (): Promise<boolean> => deliverer.deliver(await runtime.catalog.snapshot(), signal);
  try {
    while (await persist(runtime, `feeding ${sinkLease(job, sink)}`, signal, deliver));
  } finally {
    await deliverer.close();
  }
}
