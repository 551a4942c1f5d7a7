import { z } from "zod";
import { checkOptions } from "../../base/check-options.ts";
import { invalid } from "../../base/errors.ts";
import { foreverMs } from "../../base/time/duration.ts";
import type { Step } from "../step.ts";
import type { JoinType, PairingOptions, ReachOptions } from "./options.ts";
import {
  joinedColumns,
  keepsPartner,
  keyPairs,
  type Pairing,
  pairingShape,
  parseBound,
  whereField,
} from "./pairing.ts";

/**
 * Pairs each left row with the right rows that have its keys, from `beforeMs` before it to `afterMs` after it. Either can
 * be negative, but not their sum.
 */
export interface JoinStep extends Pairing {
  readonly kind: "join";
  readonly right: Step;
  readonly rightKeys: readonly string[];
  readonly beforeMs: number;
  readonly afterMs: number;
  readonly pick: "all" | "first" | "latest";
}

const shape = pairingShape.extend({
  within: z.strictObject(
    { before: z.string().optional(), after: z.string().optional() },
    {
      error: ({ code }) =>
        code === "invalid_type" ? 'expected both ends, as in { before: "5m", after: "1h" }' : undefined,
    },
  ),
  pick: z.enum(["all", "first", "latest"]).optional(),
});

export function joinStep<L, R>(
  name: string,
  left: Step,
  right: Step,
  options: PairingOptions<L, R, JoinType> & ReachOptions,
): JoinStep {
  checkOptions(shape, options);
  const { type = "inner", pick = "all" } = options;
  const pairs = keyPairs({ name, type }, left, right, options.on);
  return {
    kind: "join",
    name,
    left,
    right,
    leftKeys: pairs.map(([key]) => key),
    rightKeys: pairs.map(([, key]) => key),
    ...boundsOf(options.within),
    type,
    // A semi or an anti join asks only whether there is a partner, which the first one answers.
    pick: keepsPartner(type) ? pick : "first",
    ...whereField(name, left.columns, right.columns, options.where),
    columns: joinedColumns({ name, type }, left.columns, right.columns),
  };
}

function boundsOf({ before = "0s", after = "0s" }: ReachOptions["within"]): Pick<JoinStep, "beforeMs" | "afterMs"> {
  const beforeMs = parseBound(before, '"within.before"');
  const afterMs = parseBound(after, '"within.after"');
  if (beforeMs + afterMs >= 0) return { beforeMs, afterMs };
  throw invalid(
    `"within" is empty: no time is from "${before}" before a record to "${after}" after it.`,
    'Make the other end reach at least as far, as in { before: "1h", after: "-1ms" }. An end that is left out is zero.',
  );
}

/** Whether a record of any later time can still change its rows, so that none of them is ever complete. */
export function waitsForEver({ type, beforeMs, afterMs }: JoinStep): boolean {
  return afterMs === foreverMs || (type === "full" && beforeMs === foreverMs);
}

/** Whether it looks at each pair that is in range. Any other join goes straight to the first or the latest partner. */
export function buildsPairs({ pick, where }: JoinStep): boolean {
  return pick === "all" || where !== undefined;
}
