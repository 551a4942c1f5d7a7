import type { RerunReport } from "../../../core/catalog/cluster/entries.ts";
import { type Comparison, totalOf } from "../../../core/engine/compare/reports.ts";
import { table } from "../output/table.ts";
import { formatCount, indent } from "../output/text.ts";
import { describeComparison, describeCounts } from "./comparison.ts";

export function describeRerun(report: RerunReport | (RerunReport & Comparison)): string {
  const { from, to, dryRun, sealedTo, reads, downstream = [] } = report;
  const rows = reads.map((read) => [
    read.stream,
    read.from,
    read.to,
    ...[read.archiveRows, read.segments, read.logRows, read.skippedOffsets].map(formatCount),
  ]);
  const headings = ["stream", "from", "to", "archive rows", "segments", "log rows", "skipped offsets"];
  return [
    dryRun ? `A re-run from ${from} to ${to} would read:` : `Recomputed from ${from} to ${to}, reading:`,
    indent(table(headings, rows)),
    dryRun ? `It would leave ${describeCounts(report)}.` : `${describeCounts(report)}.`,
    ...(sealedTo
      ? [`Rows before ${sealedTo} are sealed, and stay. "continuum adjustments" shows what differs there.`]
      : []),
    ...downstream.map(describeDownstream),
    ...("rows" in report && totalOf(report) > 0 ? [...describeComparison(report), ""] : []),
    ...(dryRun ? ["Nothing was changed."] : []),
  ].join("\n");
}

function describeDownstream(change: NonNullable<RerunReport["downstream"]>[number]): string {
  const gaps = change.gaps.map(({ from, to }) => ` From ${from} to ${to} it would be a gap, since input has expired.`);
  return `Downstream, ${change.job} would have ${describeCounts(change)}.${gaps.join("")}`;
}
