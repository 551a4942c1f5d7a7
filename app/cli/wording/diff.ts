import type { DiffReport, DiffRow } from "../../../core/admin/diff/reports.ts";
import { formatRange } from "../../../core/base/time/instant.ts";
import { allTime } from "../../../core/base/time/ranges.ts";
import { totalOf } from "../../../core/engine/compare/reports.ts";
import { table } from "../output/table.ts";
import { formatCount, indent, plural, printable } from "../output/text.ts";
import { describeComparison, describeCounts } from "./comparison.ts";

/** `--json` has more. */
const problemsShown = 10;

/** Two floats that are closer than this share of their size have probably been added up in different orders. */
const lastDigitsShare = 1e-12;
const lastDigitsHint =
  "Some numbers differ only in their last digits, as sums of floats do. --tolerance 1e-6 passes those.";

export function describeDiff(report: DiffReport): string {
  return [
    ...[verdictOf(report), ...describeRange(report), ...describeColumns(report), ...report.notes].map(printable),
    ...describeUnreadable(report),
    ...describeUnsettled(report),
    ...describeComparison(report, "status"),
    ...(report.rows.some(differsInLastDigits) ? ["", lastDigitsHint] : []),
  ].join("\n");
}

function verdictOf(report: DiffReport): string {
  const { job, other, same, unchanged } = report;
  if (!same) return `${job} differs from ${other}: ${describeCounts(report)}, ${formatCount(unchanged)} the same.`;
  return unchanged === 0
    ? `Neither ${job} nor ${other} has any rows to compare.`
    : `${job} agrees with ${other} on ${plural(unchanged, "row")}.`;
}

function describeRange({ range }: DiffReport): string[] {
  if (!range) return [];
  if (range.from === range.to) return ["No window starts in the range."];
  const open = formatRange(allTime);
  const bounds = [range.from !== open.from && `from ${range.from}`, range.to !== open.to && `up to ${range.to}`];
  return [`Range compared: ${bounds.filter(Boolean).join(" ")}.`];
}

function describeColumns({ job, other, key, compared, onlyInJob, onlyInOther }: DiffReport): string[] {
  const only = (side: string, names: readonly string[]): string[] =>
    names.length > 0 ? [`Only in ${side}, and not compared: ${names.join(", ")}.`] : [];
  return [
    ...(key.length > 0 ? [`Paired by: ${key.join(", ")}.`] : []),
    compared.length > 0
      ? `Compared: ${compared.join(", ")}.`
      : "They share no other column, so only their keys were compared.",
    ...only(job, onlyInJob),
    ...only(other, onlyInOther),
  ];
}

function describeUnreadable({ unreadable, problems }: DiffReport): string[] {
  if (unreadable === 0) return [];
  const lines = problems.slice(0, problemsShown).map(({ place, reason }) => printable(`${place}: ${reason}`));
  const more = unreadable > problemsShown ? [`And ${formatCount(unreadable - problemsShown)} more.`] : [];
  return [
    "",
    `${plural(unreadable, "row")} couldn't be read, which counts as differing:`,
    indent([...lines, ...more].join("\n")),
  ];
}

function describeUnsettled(report: DiffReport): string[] {
  const { unsettled, same } = report;
  if (same) return [];
  if (unsettled.length === 0) return ["", "No difference lies in an unsettled range."];
  const count = unsettled.reduce((sum, { differences }) => sum + differences, 0);
  const ranges = unsettled.map(({ from, to, status, differences }) => [from, to, status, formatCount(differences)]);
  return [
    "",
    `In unsettled ranges, where results may still change: ${formatCount(count)} of ${plural(totalOf(report), "difference")}.`,
    indent(table(["from", "to", "status", "differences"], ranges)),
  ];
}

function differsInLastDigits({ before, after, columns }: DiffRow): boolean {
  return columns.some((name) => {
    const values = [before?.[name], after?.[name]];
    const [a = 0, b = 0] = values.map(Number);
    return (
      values.some((value) => String(value).includes(".")) && a !== b && Math.abs(a - b) < lastDigitsShare * Math.abs(b)
    );
  });
}
