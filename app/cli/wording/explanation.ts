import type { Explanation } from "../../../core/serving/reports/site-reports.ts";
import { table } from "../output/table.ts";
import { formatBytes, indent, printable } from "../output/text.ts";

export function describeExplanation({ transfers, joins, missing, estimatedBytes, bytes }: Explanation): string {
  const choices = joins.map(({ name, chosen, options }) => {
    const rows = options.map((option) => [
      option.strategy,
      formatBytes(option.estimatedBytes),
      option.strategy === chosen ? "chosen" : (option.refused ?? ""),
    ]);
    return `Join ${printable(name)}\n${indent(table(["send", "estimated", ""], rows))}`;
  });
  const moved = transfers.map((each) => [
    each.name,
    each.gives,
    each.from,
    each.via.join(", "),
    each.to,
    formatBytes(each.estimatedBytes),
    formatBytes(each.bytes),
  ]);
  return [
    ...choices,
    `Moved\n${indent(table(["export", "as", "from", "via", "to", "estimated", "actual"], moved))}`,
    ...missing.map(({ name, problem }) => printable(`The rows lack "${name}", and are partial. ${problem}`)),
    `In all, ${formatBytes(bytes)}, against an estimate of ${formatBytes(estimatedBytes)}.`,
  ].join("\n\n");
}
