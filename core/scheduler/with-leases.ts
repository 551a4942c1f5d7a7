import { taskGroup } from "../base/concurrency.ts";
import { type LeaseContext, LeaseHolder } from "./lease-holder.ts";

/** For a command that takes leases outside any run: they are renewed for as long as `work` lasts. */
export function withLeases(
  context: LeaseContext,
  signal: AbortSignal,
  work: (leases: LeaseHolder, signal: AbortSignal) => Promise<unknown>,
): Promise<void> {
  const leases = new LeaseHolder(context);
  const ended = new AbortController();
  return taskGroup(signal, [
    async (stop) => void (await work(leases, stop).finally(() => ended.abort())),
    (stop) => leases.renewUntil(AbortSignal.any([stop, ended.signal])),
  ]);
}
