import { intersect } from "../../../base/time/ranges.ts";
import type { JobSpec } from "../../../builder/job.ts";
import type { Handover } from "../../../catalog/entries.ts";
import { passClaim } from "../../../catalog/job/sink-claims.ts";
import {
  beginHandover,
  finishHandover,
  finishHandoverIfDrained,
  removeSink,
  retireDelivered,
} from "../../../catalog/job/sinks.ts";
import type { Draft } from "../../../catalog/snapshot.ts";
import type { SinkConnector } from "../../../ports/sink.ts";
import { settledTimes } from "../outbox.ts";
import { startSink } from "../register-sinks.ts";

/**
 * Gives a job a sink of another's. The sink keeps its id, and so finds its table or topic to be its own. Its cursor there is
 * of another epoch, so its first delivery replaces all of the rows. An effect first makes its calls for the old job
 * up to `until`, or with none, drops them.
 */
export function moveSink(
  draft: Draft,
  job: JobSpec,
  old: string,
  sink: SinkConnector<never>,
  until: Handover["until"] | undefined,
): void {
  const { name } = sink;
  const entry = draft.get("sink", name, old);
  passClaim(draft, name, old, job.name);
  removeSink(draft, job.name, name);
  if (sink.effect && entry?.memory) {
    // What the effect has had of the old job is history to it. Times that are still open in the new one come when they settle.
    const { given } = entry.cursor;
    startSink(draft, job, sink, sink.when === "complete" ? intersect(given, settledTimes(draft, job)) : given);
    beginHandover(draft, old, name, { to: job.name, until: until ?? 0 });
    if (until === undefined) finishHandover(draft, old, name);
    else finishHandoverIfDrained(draft, old, name);
  } else {
    removeSink(draft, old, name);
    startSink(draft, job, sink);
  }
  for (const each of [old, job.name]) retireDelivered(draft, each);
}
