import { limits } from "../../base/limits.ts";
import { quote, type Relation } from "../../sql/text.ts";

/** Paths are patterns to DuckDB. */
export function literalPath(path: string): string {
  return quote(path.replace(/[*?[]/g, "[$&]"));
}

/** Every line of a transcoded file, blank ones too, as `_line` and `_text`. It has no NUL, so nothing divides one. */
export function linesOf(path: string): Relation {
  const bytes = limits.recordBytesMax + 1024;
  return `(SELECT ordinality AS _line, coalesce(line, '') AS _text FROM read_csv(${literalPath(path)},
    columns = {line: 'VARCHAR'}, header = false, auto_detect = false, hive_partitioning = false, delim = chr(0),
    quote = '', escape = '', new_line = '\\n', max_line_size = ${bytes}, buffer_size = ${2 * bytes}) WITH ORDINALITY)`;
}
