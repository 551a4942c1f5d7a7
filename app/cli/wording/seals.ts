import { totalOf } from "../../../core/engine/compare/reports.ts";
import type { AdjustmentsReport } from "../../../core/serving/reports/adjustments-report.ts";
import type { SealsReport } from "../../../core/serving/reports/seal-reports.ts";
import { table } from "../output/table.ts";
import { formatCount, plural } from "../output/text.ts";
import { describeComparison, describeCounts } from "./comparison.ts";

/** As much of a hash as tells seals apart on the screen. `--json` has all of it. */
const hashDigitsShown = 16;

export function describeSealedTo(job: string, sealedTo: string | null): string {
  return sealedTo === null ? `No rows of "${job}" are sealed.` : `The rows of "${job}" before ${sealedTo} are sealed.`;
}

export function describeSeal(job: string, report: SealsReport): string {
  if (report.seals.length === 0) return `There was nothing more to seal. ${describeSealedTo(job, report.sealedTo)}`;
  const rows = report.seals.reduce((sum, each) => sum + (each.rows ?? 0), 0);
  return `Sealed ${plural(rows, "row")}. ${describeHistory(job, report)}`;
}

export function describeUnseal(job: string, report: SealsReport & { readonly changed: number }): string {
  const [unsealed] = report.seals;
  if (!unsealed) return `There was nothing to unseal. ${describeSealedTo(job, report.sealedTo)}`;
  return [
    `Unsealed, and ${plural(report.changed, "row")} changed to today's answer. ${describeSealedTo(job, report.sealedTo)}`,
    `The job won't seal by itself until you run "continuum seal ${job}" again.`,
  ].join("\n");
}

export function describeHistory(job: string, { sealedTo, seals }: SealsReport): string {
  const rows = seals.map(({ at, action, from, to, version, rows, hash }) => [
    at,
    action,
    from ?? "the start",
    to,
    version ?? "",
    rows === undefined ? "" : formatCount(rows),
    hash?.slice(0, hashDigitsShown) ?? "",
  ]);
  const history = rows.length > 0 ? ["", table(["when", "action", "from", "to", "version", "rows", "hash"], rows)] : [];
  return [describeSealedTo(job, sealedTo), ...history].join("\n");
}

export function describeAdjustments(job: string, report: AdjustmentsReport): string {
  const { sealedTo, byCause, unsettled } = report;
  if (sealedTo === null) return `${describeSealedTo(job, sealedTo)} Seal some with "continuum seal ${job} --to TIME".`;
  const causes = Object.entries(byCause).map(([cause, rows]) => `${formatCount(rows)} by ${cause}`);
  const found =
    totalOf(report) === 0
      ? "Nothing that a run has read so far is known to change them."
      : `Today's answer has ${describeCounts(report)}: ${causes.join(", ")}.`;
  return [
    `${describeSealedTo(job, sealedTo)} ${found}`,
    ...unsettled.map(
      ({ from, to, status }) =>
        `From ${from} to ${to} today's answer is ${status === "gap" ? "a gap" : status}, so there may be more.`,
    ),
    ...describeComparison(report, "cause"),
  ].join("\n");
}
