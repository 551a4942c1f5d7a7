import type { RerunReport } from "../../../core/catalog/cluster/entries.ts";
import { table } from "../output/table.ts";
import { formatCount, indent, plural } from "../output/text.ts";

export function describeRerun({ from, to, added, changed, removed, dryRun, reads }: RerunReport): string {
  const rows = reads.map((read) => [
    read.stream,
    read.from,
    read.to,
    ...[read.archiveRows, read.segments, read.logRows, read.skippedOffsets].map(formatCount),
  ]);
  const headings = ["stream", "from", "to", "archive rows", "segments", "log rows", "skipped offsets"];
  const difference = `${plural(added, "row")} added, ${formatCount(changed)} changed, ${formatCount(removed)} removed`;
  return [
    dryRun ? `A re-run from ${from} to ${to} would read:` : `Recomputed from ${from} to ${to}, reading:`,
    indent(table(headings, rows)),
    dryRun ? `It would leave ${difference}. Nothing was changed.` : `${difference}.`,
  ].join("\n");
}
