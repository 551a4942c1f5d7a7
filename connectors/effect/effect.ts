import { createHash } from "node:crypto";
import { z } from "zod";
import { checkOptions, within } from "../../core/base/check-options.ts";
import { invalid } from "../../core/base/errors.ts";
import { toJson } from "../../core/base/schema/values.ts";
import type { CheckedDuration } from "../../core/base/time/checked-duration.ts";
import { type Duration, parsePositiveDuration } from "../../core/base/time/duration.ts";
import type { EffectRules } from "../../core/ports/effect.ts";
import type { EffectCall, ResultRow, SinkConnector } from "../../core/ports/sink.ts";

export interface EffectOptions<R, D extends Duration = Duration> {
  /** `complete` calls it only for rows that have settled. By default it is called for every new or changed row. */
  readonly when?: "always" | "complete";
  /** Also call it for the results that the job had before the effect was added. */
  readonly history?: boolean;
  /** Call it only for the first version of each row, whatever becomes of that row afterwards. */
  readonly once?: boolean;
  /** Make no first call for a row that could have been complete this long ago, by the clock. */
  readonly skipOlderThan?: CheckedDuration<D>;
  /** Called when records take away a row that the effect was given, with the row as it was last given. */
  readonly onWithdraw?: (row: ResultRow<R>, context: CallContext) => unknown;
}

export interface CallContext {
  /** The same whenever this call is repeated. */
  readonly idempotencyKey: string;
  /** Aborts when the run stops. */
  readonly signal: AbortSignal;
}

export interface EffectContext<R> extends CallContext {
  /** The row that this effect was last called with for this `_id`. A first call has none, nor has one after `onWithdraw`. */
  readonly previous?: ResultRow<R>;
}

export type EffectFunction<R> = (row: ResultRow<R>, context: EffectContext<R>) => unknown;

const shape = z.strictObject({
  when: z.enum(["always", "complete"]).optional(),
  history: z.boolean().optional(),
  once: z.boolean().optional(),
  skipOlderThan: z.string().optional(),
  onWithdraw: z.custom((value) => typeof value === "function", "expected a function").optional(),
});

/** Calls a function at least once for each row, in order, and never for a re-run. One that throws is tried again. */
export function effect<R, D extends Duration = Duration>(
  name: string,
  options: EffectOptions<R, D>,
  fn: EffectFunction<R>,
): SinkConnector<R> {
  const rules = within(`Effect "${name}"`, () => {
    checkOptions(shape, options);
    if (typeof fn !== "function") throw invalid("It was given no function.", "Call it as effect(name, options, fn).");
    return rulesOf(options);
  });

  const make = (call: EffectCall<R>, sinkId: string, signal: AbortSignal): unknown => {
    const { previous } = call;
    const context = { idempotencyKey: keyOf(sinkId, call, rules), signal };
    if (call.kind === "upsert") return fn(call.row, previous ? { ...context, previous } : context);
    return previous && options.onWithdraw?.(previous, context);
  };
  return {
    kind: "sink",
    name,
    when: options.when,
    reruns: false,
    history: options.history ?? false,
    inTests: true,
    effect: rules,
    connect: async ({ id }) => ({
      async deliver({ changes, signal }) {
        for await (const batch of changes) {
          for (const call of batch) {
            signal.throwIfAborted();
            await make(call, id, signal);
          }
        }
      },
      async close() {},
    }),
  };
}

function rulesOf<R>({ once = false, onWithdraw, skipOlderThan }: EffectOptions<R>): EffectRules {
  const skipOlderThanMs =
    skipOlderThan === undefined ? undefined : parsePositiveDuration(skipOlderThan, '"skipOlderThan"');
  return { once, withdraws: onWithdraw !== undefined, skipOlderThanMs };
}

/**
 * A row's status is left out, since it can move on between two tries. So are its values under `once`, since after a
 * restore the first version to come may be another. A row that returns after a withdrawal must not pass for a repeat.
 */
function keyOf<R>(sinkId: string, call: EffectCall<R>, { once }: EffectRules): string {
  const row = call.kind === "upsert" ? call.row : call.previous;
  const parts: unknown[] = [sinkId, once ? call.id : { ...row, _status: null }];
  if (call.kind === "delete") parts.push("withdrawn");
  if (call.withdrawals) parts.push(call.withdrawals);
  return createHash("sha256").update(toJson(parts)).digest("hex").slice(0, 32);
}
