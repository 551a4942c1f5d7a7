import { taskGroup } from "../../base/concurrency.ts";
import { conflict } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { rethrowAsTransient, supervise, withRetries } from "../../base/supervise.ts";
import { liveLease } from "../../catalog/leases.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { erasedValuesOf } from "../../catalog/stream/erased-values.ts";
import { unfinishedErasures } from "../../catalog/stream/erasures.ts";
import { waitForChange } from "../../catalog/watch.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { LeaseHolder } from "../../scheduler/lease-holder.ts";
import type { EraseContext } from "./context.ts";
import { finishErasure, removeRecords } from "./erase.ts";
import { forgetErased } from "./erase-records.ts";

type Caller = Omit<EraseContext, "leases">;

function erasureLease({ name }: StreamSpec): string {
  return `the erasure of "${name}"`;
}

/** Does `work` as the one process that erases from a stream, once any other has ended. */
export async function whileErasing<T>(
  caller: Caller,
  stream: StreamSpec,
  work: (erasing: EraseContext) => Promise<T>,
): Promise<T> {
  const leases = new LeaseHolder(caller.context);
  const ended = new AbortController();
  let done: { readonly result: T } | undefined;
  const workOnce = async ({ signal }: { signal: AbortSignal }): Promise<void> => {
    done = { result: await work({ ...caller, leases, signal }) };
  };
  await taskGroup(caller.signal, [
    (stop) =>
      leases.own(erasureLease(stream), stop, workOnce, async () => done !== undefined).finally(() => ended.abort()),
    (stop) => leases.renewUntil(AbortSignal.any([stop, ended.signal])),
  ]);
  if (done) return done.result;
  caller.signal.throwIfAborted();
  throw conflict(`Another process has taken over ${erasureLease(stream)}.`);
}

async function unfinished({ context, signal }: Caller, stream: StreamSpec) {
  const snapshot = await withRetries(context, `erasing from "${stream.name}"`, signal, () =>
    context.catalog.snapshot(),
  );
  return unfinishedErasures(snapshot, stream.name);
}

/** Takes the erasures that were cut short as far as the stream's own tiers. */
export async function finishRecords(erasing: EraseContext, stream: StreamSpec): Promise<void> {
  for (const erasure of await unfinished(erasing, stream)) await removeRecords(erasing, stream, erasure);
}

export async function finishErasures(erasing: EraseContext, stream: StreamSpec): Promise<void> {
  for (const erasure of await unfinished(erasing, stream)) await finishErasure(erasing, stream, erasure);
}

/** Finishes each erasure that was cut short, and that no other process is working on. */
export async function finishAbandonedErasures(caller: Caller): Promise<void> {
  const { catalog, clock, host } = caller.context;
  for (const stream of caller.project.streams) {
    if (unfinishedErasures(catalog.latest, stream.name).length === 0) continue;
    if (liveLease(catalog.latest, erasureLease(stream), host, clock.now())) continue;
    await whileErasing(caller, stream, (erasing) => finishErasures(erasing, stream));
  }
}

/** For a live run: drops erased messages from memory as soon as it hears of them, and finishes abandoned erasures. */
export function watchErasures(caller: Caller): Promise<void> {
  const { context, project, signal } = caller;
  const { streams } = project;
  const keys = streams.map(({ name }) => ["erasedValues", name] as const);
  const stampOf = (snapshot: Snapshot, { name }: StreamSpec): number => erasedValuesOf(snapshot, name)?.stamp ?? 0;
  const forgotten = new Map<StreamSpec, number>();
  const newlyErased = (snapshot: Snapshot): StreamSpec[] =>
    streams.filter((stream) => stampOf(snapshot, stream) > (forgotten.get(stream) ?? 0));

  return supervise(context, "finishing erasures", signal, async () => {
    const snapshot = context.catalog.latest;
    for (const stream of newlyErased(snapshot)) {
      await forgetErased(context, stream, signal).catch(rethrowAsTransient);
      forgotten.set(stream, stampOf(snapshot, stream));
    }
    await finishAbandonedErasures(caller).catch(rethrowAsTransient);
    // Nothing is committed when a process dies, so the lease of an unfinished erasure has to be looked at again.
    const isWaiting = streams.some(({ name }) => unfinishedErasures(context.catalog.latest, name).length > 0);
    const isIn = (seen: Snapshot): boolean => newlyErased(seen).length > 0;
    await waitForChange(context, { keys, isIn }, isWaiting ? limits.idlePollMs : Infinity, signal);
  });
}
