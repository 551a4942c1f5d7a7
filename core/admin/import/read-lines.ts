import { limits } from "../../base/limits.ts";
import { patternOf, quote, type Relation } from "../../sql/text.ts";

/** A little over the limit for a record, so that the message about a line that is too long is ours. */
const lineBytesMax = limits.recordBytesMax + 1024;

/** A path as an argument for DuckDB, which would otherwise take `*`, `?` and `[` for a pattern. */
export function literalPath(path: string): string {
  return quote(patternOf(path));
}

/** A call of DuckDB's CSV reader on a transcoded file. It detects nothing, and goes by `options` alone. */
export function csvScan(path: string, options: string): string {
  return `read_csv(${literalPath(path)}, ${options}, header = false, auto_detect = false, hive_partitioning = false,
    new_line = '\\n', max_line_size = ${lineBytesMax}, buffer_size = ${2 * lineBytesMax})`;
}

/** Every line of a transcoded file, blank ones too, as `_line` and `_text`. */
export function linesOf(path: string): Relation {
  // Such a file has no NUL, so with that as the delimiter each line is one cell.
  const scan = csvScan(path, "columns = {line: 'VARCHAR'}, delim = chr(0), quote = '', escape = ''");
  return `(SELECT ordinality AS _line, coalesce(line, '') AS _text FROM ${scan} WITH ORDINALITY)`;
}
