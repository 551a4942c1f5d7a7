import type { EffectRules } from "../../../ports/effect.ts";
import type { GivenRow } from "./given-row.ts";

/** A change of one of the job's rows, in the form in which it would be remembered. A delete has no `row`. */
export type RowChange = Omit<GivenRow, "state" | "withdrawals"> & { readonly state?: GivenRow["state"] };

export interface CallPlan {
  readonly isCalled?: boolean;
  readonly isTooOld?: boolean;
  /** What the effect remembers of the id afterwards, if that changes. */
  readonly remembered?: GivenRow | undefined;
}

/** Decides whether an effect hears of a change, given what it remembers of that id. */
export function planCall(
  rules: EffectRules,
  change: RowChange,
  known: GivenRow | undefined,
  isRecent: boolean,
): CallPlan {
  const heard = known?.state === "due" || known?.state === "skipped" ? undefined : known;
  // A delivery that was cut short comes again from its start.
  if (heard?.epoch === change.epoch && heard.place >= change.place) return {};

  const withdrawals = heard?.withdrawals ?? 0;
  if (change.row === null) {
    if (!rules.withdraws || heard?.state !== "given") return {};
    return { isCalled: true, remembered: { ...change, state: "withdrawn", withdrawals: withdrawals + 1 } };
  }
  if (rules.once && heard) return {};
  // Age never keeps an effect from hearing what became of a row that it has acted on.
  if (isRecent || (heard && heard.state !== "presumed"))
    return { isCalled: true, remembered: { ...change, state: "given", withdrawals } };
  const skipped = { ...change, state: "skipped", row: null, schema: null, withdrawals } as const;
  return { isTooOld: true, remembered: change.state === "due" ? skipped : undefined };
}
