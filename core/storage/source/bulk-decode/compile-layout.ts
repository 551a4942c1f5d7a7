import type { Scanner } from "../../../sql/live-decode/scanner.ts";
import { wordBytes } from "../../../sql/live-decode/spelling.ts";
import type { Layout, LayoutStep } from "./layout.ts";
import type { StagedColumn } from "./staged-column.ts";

/**
 * Reads a message into a row of the columns, and says whether it had the layout. If not, it may have filled some of the row.
 * It throws a `Verdict` at a value that the live decoder would.
 */
export type LayoutReader = (scanner: Scanner, row: number) => boolean;

/** V8 doesn't optimise a very long function, so a long layout is read by several. */
const stepsPerFunction = 16;

/**
 * Writes a function for one layout. It compares the text with constants, four bytes at a time, and each of its calls has
 * only one target, which V8 can then inline. Nothing from a message or a schema enters its source except as a number.
 */
export function compileLayout({ steps, ending, isPlain }: Layout, columns: readonly StagedColumn[]): LayoutReader {
  const readers: LayoutReader[] = [];
  for (let first = 0; first < steps.length || first === 0; first += stepsPerFunction) {
    const some = steps.slice(first, first + stepsPerFunction);
    const isLast = first + stepsPerFunction >= steps.length;
    const named = some.flatMap(({ column }) => (column ? `const column${column.slot} = columns[${column.slot}];` : []));
    const source = `${named.join("\n")}
      return (scanner, row) => {
        const { view, end } = scanner;
        let at;
        ${isPlain ? "" : "scanner.mayHaveRounded = true;"}
        ${some.map(stepSource).join("\n")}
        ${isLast ? `${textSource(ending)} return scanner.at === end;` : "return true;"}
      };`;
    readers.push(new Function("columns", source)(columns) as LayoutReader);
  }
  const [only, second] = readers;
  return only && !second ? only : (scanner, row) => readers.every((read) => read(scanner, row));
}

function stepSource({ lead, column }: LayoutStep): string {
  if (!column) return `${textSource(lead)} scanner.skipValue();`;
  const read = `column${column.slot}.read(scanner, row)`;
  return `${textSource(lead)} ${column.takesNull ? `${read};` : `if (!${read}) return false;`}`;
}

/** Statements that take some text, or else return false. */
function textSource(text: Buffer): string {
  const { length } = text;
  const differences = [`at + ${length} > end`];
  if (length < wordBytes) {
    for (const [index, byte] of text.entries()) differences.push(`view.getUint8(at + ${index}) !== ${byte}`);
  } else {
    for (let index = 0; index < length; index += wordBytes) {
      // The last word overlaps the one before.
      const start = Math.min(index, length - wordBytes);
      differences.push(`view.getInt32(at + ${start}, true) !== ${text.readInt32LE(start)}`);
    }
  }
  return `at = scanner.at; if (${differences.join(" || ")}) return false; scanner.at = at + ${length};`;
}
