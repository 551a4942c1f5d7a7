import { invalid } from "../../base/errors.ts";
import type { JoinType, PairingOptions, ReachOptions } from "../join/options.ts";
import { refuseFullJoinWithTable } from "../join/pairing.ts";
import { type JoinStep, joinStep } from "../join/step.ts";
import type { Step } from "../step.ts";
import { isMirror } from "./step.ts";

/**
 * A lookup in another site's table, or undefined if `right` is not one. Its rows have no earlier versions, so the row
 * in force is simply the latest by the left row's time, which a plain join finds.
 */
export function mirrorLookupStep<L, R>(
  name: string,
  left: Step,
  right: Step,
  options: PairingOptions<L, R, JoinType> & Partial<ReachOptions>,
): JoinStep | undefined {
  if (right.kind !== "results" || !isMirror(right.job)) return undefined;
  if (options?.type === "full") refuseFullJoinWithTable();
  const { keys, time } = right.job.plan;
  const step = joinStep<L, R>(name, left, right, { within: { before: "forever" }, pick: "latest", ...options });
  const needed = keys.filter((key) => key !== time);
  if (needed.every((key) => step.rightKeys.includes(key)) && step.rightKeys.every((key) => keys.includes(key)))
    return step;
  const mayOmit = needed.length < keys.length ? ` It may leave out "${time}".` : "";
  throw invalid(
    `"on" must name the table's key, which is ${keys.map((key) => `"${key}"`).join(" and ")}, and nothing else.${mayOmit}`,
    'Compare any other columns in the join\'s "where".',
  );
}
