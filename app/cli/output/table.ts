import { printable, valueText } from "./text.ts";

type Cells = readonly unknown[];

const numeric = /^-?\d[\d,]*(\.\d+)?(e[+-]\d+)?(%| [KMGT]?i?B)?$/;
const wide = /[\p{Emoji_Presentation}\p{sc=Han}\p{sc=Hangul}\u3000-\u30ff\uff01-\uff60]/gu;
const invisible = /[\p{Mn}\p{Me}\p{Cf}]/gu;
/** One long value overflows its cell, rather than widening every row to match. */
const paddedWidthMax = 80;

/** Aligned columns, with numbers to the right. Cells may be any values, and are escaped here. */
export function table(headings: readonly string[], rows: readonly Cells[]): string {
  const format = tableLayout(headings, rows);
  return [format.head, ...rows.map(format.line)].join("\n");
}

/** Fixes the columns from a sample, so that the rows after it can be printed as they come. Nothing is cut. */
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
  return /^[ -~]*$/.test(text) ? text.length : [...text.replace(invisible, "").replace(wide, "  ")].length;
}
