import { conflict } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { Host } from "../ports/host.ts";
import type { JobEntry, Lease } from "./entries.ts";
import { type Draft, timeOf } from "./snapshot.ts";

/** Runs first in a commit, and throws if its writer may no longer write. */
export type Guard = (draft: Draft) => void;
export const unguarded: Guard = () => {};

export function newLease(owner: string, host: Host, expiresAt: number): Lease {
  return { owner, machine: host.machine, pid: host.pid, started: host.started, expiresAt };
}

/** On its own machine a dead process is known to be dead, so a restart doesn't wait for the expiry. */
export function isLive(lease: Lease, host: Host, now: number): boolean {
  if (lease.expiresAt <= now) return false;
  if (lease.machine !== host.machine) return true;
  return lease.pid === host.pid ? lease.started === host.started : host.isAlive(lease.pid);
}

/** Whether a re-run that is about to publish is holding the job's live results back. */
export function isFenced({ fence }: JobEntry, host: Host, now: number): boolean {
  return fence !== undefined && isLive(fence, host, now);
}

/** Takes or renews a lease. If another owner has it, nothing changes and that owner's lease is returned. */
export function takeLease(draft: Draft, name: string, owner: string, host: Host): Lease | undefined {
  const current = draft.get("lease", name);
  const now = timeOf(draft.stamp);
  if (current && current.owner !== owner && isLive(current, host, now)) return current;
  draft.put("lease", name, newLease(owner, host, now + limits.leaseMs));
  return undefined;
}

export function leaseGuard(name: string, owner: string): Guard {
  return (draft) => {
    if (draft.get("lease", name)?.owner !== owner) throw conflict(`Another process has taken over ${name}.`);
  };
}

export function streamLease({ name }: { readonly name: string }): string {
  return `stream "${name}"`;
}

export function jobLease({ name }: { readonly name: string }): string {
  return `job "${name}"`;
}

/** In a fleet a stream has several readers. The first has the stream's own lease, and so also maintains it. */
export function readerLease(stream: { readonly name: string }, reader: number): string {
  return reader === 0 ? streamLease(stream) : `reader ${reader} of ${streamLease(stream)}`;
}

export function shardLease(job: { readonly name: string }, shard: number): string {
  return `shard ${shard} of ${jobLease(job)}`;
}

export function rerunLease(id: string): string {
  return `re-run ${id}`;
}

/** Gives a lease up, unless another owner has taken it over. */
export function releaseLease(draft: Draft, name: string, owner: string): void {
  if (draft.get("lease", name)?.owner === owner) revokeLease(draft, name);
}

/** Ends a lease, whoever has it. */
export function revokeLease(draft: Draft, name: string): void {
  draft.delete("lease", name);
}
