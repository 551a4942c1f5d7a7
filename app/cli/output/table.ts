import stringWidth from "fast-string-width";
import { printable, valueText } from "./text.ts";

type Cells = readonly unknown[];

const numeric = /^-?\d[\d,]*(\.\d+)?(e[+-]\d+)?(%| [KMGT]?i?B)?$/;
/** Characters such as the zero-width space, but for the joiner, which is part of many an emoji. */
const invisible = /(?!\u200d)\p{Cf}/gu;
/** One long value overflows its cell, rather than widening every row to match. */
const paddedWidthMax = 80;

/** Aligned columns, with numbers to the right. Cells may be any values, and are escaped here. */
export function table(headings: readonly string[], rows: readonly Cells[]): string {
  const format = tableLayout(headings, rows);
  return [format.head, ...rows.map(format.line)].join("\n");
}

/**
 * Fixes the columns from a sample, so that the rows after it can be printed as they come. Nothing is cut.
 *
 * The padding is ours because a query's rows may not fit in memory. `text-table` and `cli-table3` need every row first,
 * and the stream of the `table` package breaks a value that is wider than its column over several lines.
 */
export function tableLayout(
  headings: readonly string[],
  sample: readonly Cells[],
): { readonly head: string; readonly line: (cells: Cells) => string } {
  const columns = headings.map((heading, at) => {
    const texts = sample.map((cells) => cellText(cells[at])).filter((text) => text !== "");
    const widest = texts.reduce((most, text) => Math.max(most, widthOf(text)), widthOf(cellText(heading)));
    return {
      width: Math.min(widest, paddedWidthMax),
      right: texts.length > 0 && texts.every((text) => numeric.test(text)),
    };
  });
  const line = (cells: Cells): string =>
    columns
      .map(({ width, right }, at) => {
        const text = cellText(cells[at]);
        const padding = " ".repeat(Math.max(0, width - widthOf(text)));
        return right ? padding + text : text + padding;
      })
      .join("  ")
      .trimEnd();
  return { head: `${line(headings)}\n${line(columns.map(({ width }) => "-".repeat(width)))}`, line };
}

function cellText(value: unknown): string {
  return printable(valueText(value));
}

function widthOf(text: string): number {
  return stringWidth(text.replace(invisible, ""));
}
