import { createHash } from "node:crypto";
import { z } from "zod";
import { checkOptions, within } from "../../core/base/check-options.ts";
import { invalid } from "../../core/base/errors.ts";
import { toJson } from "../../core/base/schema/values.ts";
import type { ResultRow, SinkConnector } from "../../core/ports/sink.ts";

export interface EffectOptions {
  /** `complete` calls it only for rows that have settled. By default it is called for every new or changed row. */
  readonly when?: "always" | "complete";
  /** Also call it for the results that the job had before the effect was added. */
  readonly history?: boolean;
}

export interface EffectContext {
  /** The same whenever this row, with these values, is given to this effect. */
  readonly idempotencyKey: string;
  /** Aborts when the run stops. */
  readonly signal: AbortSignal;
}

export type EffectFunction<R> = (row: ResultRow<R>, context: EffectContext) => unknown;

const shape = z.strictObject({ when: z.enum(["always", "complete"]).optional(), history: z.boolean().optional() });

/** Calls a function at least once for each row, in order, and never for a re-run. One that throws is tried again. */
export function effect<R>(name: string, options: EffectOptions, fn: EffectFunction<R>): SinkConnector<R> {
  within(`Effect "${name}"`, () => {
    checkOptions(shape, options);
    if (typeof fn !== "function") throw invalid("It was given no function.", "Call it as effect(name, options, fn).");
  });
  // A failed delivery comes again from its start, over a new connection. This counts the calls that it need not
  // repeat, for each job that has the effect. It counts, since a row can return to values that it had before.
  const unfinished = new Map<string, Map<string, number>>();
  return {
    kind: "sink",
    name,
    when: options.when,
    reruns: false,
    history: options.history ?? false,
    inTests: true,
    connect: async ({ id: sinkId }) => ({
      async deliver({ changes, signal }) {
        const made = unfinished.get(sinkId) ?? new Map<string, number>();
        const met = new Map<string, number>();
        unfinished.set(sinkId, made);
        for await (const batch of changes) {
          for (const change of batch) {
            if (change.kind === "delete") continue;
            signal.throwIfAborted();
            const idempotencyKey = keyOf(sinkId, change.row);
            const times = (met.get(idempotencyKey) ?? 0) + 1;
            met.set(idempotencyKey, times);
            if (times <= (made.get(idempotencyKey) ?? 0)) continue;
            await fn(change.row, { idempotencyKey, signal });
            made.set(idempotencyKey, times);
          }
        }
        unfinished.delete(sinkId);
      },
      async close() {},
    }),
  };
}

/** A row's status is left out, since it can move on between two tries. */
function keyOf(sinkId: string, row: object): string {
  return createHash("sha256")
    .update(toJson([sinkId, { ...row, _status: null }]))
    .digest("hex")
    .slice(0, 32);
}
