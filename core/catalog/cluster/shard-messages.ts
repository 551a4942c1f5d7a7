import { conflict } from "../../base/errors.ts";
import { listFile, retireFile } from "../objects.ts";
import type { Draft } from "../snapshot.ts";
import type { ShardAnswer, ShardRequest } from "./entries.ts";

/** Puts a question to a job's shards, in place of the last one and its answers. */
export function postShardRequest(draft: Draft, job: string, request: ShardRequest): void {
  for (const shard of draft.ids("answer", job)) draft.delete("answer", shard, job);
  draft.put("order", job, request);
}

export function postShardAnswer(draft: Draft, job: string, shard: number, answer: ShardAnswer): void {
  if (draft.get("order", job)?.id !== answer.order) throw conflict(`The owner of "${job}" has asked something else.`);
  // The files are retired at once. The owner reads them within the grace period, or places a hold if it takes longer.
  for (const file of Object.values<ShardAnswer["files"]["rows"]>(answer.files)) {
    listFile(draft, file);
    retireFile(draft, file);
  }
  draft.put("answer", String(shard), answer, job);
}

/** The last question and its answers stay until the next. This drops them, if it was asked before a stamp. */
export function dropShardRequestBefore(draft: Draft, job: string, stamp: number): void {
  if ((draft.get("order", job)?.coverage.stamp ?? 0) >= stamp) return;
  for (const shard of draft.ids("answer", job)) draft.delete("answer", shard, job);
  draft.delete("order", job);
}
