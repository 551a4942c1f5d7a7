import { type Evaluated, rowBatches } from "../../../core/serving/formats/evaluated.ts";
import { textBytes } from "../../../core/serving/formats/text-bytes.ts";
import { csvRowSql, hasTextSql, jsonRowSql } from "../../../core/serving/formats/text-sql.ts";
import { quote } from "../../../core/sql/text.ts";
import { encodeRows, encoderOf, jsonRowStart, type RowsOptions } from "./rows.ts";

/** What `encodeRows` gives for a query's rows. DuckDB writes it in bulk, unless it is a table or has a JSON column. */
export async function* encodeText(
  evaluated: Evaluated,
  { format, formulaGuard }: Omit<RowsOptions, "columns">,
): AsyncIterable<string | Uint8Array> {
  const { columns } = evaluated;
  const options = { format, formulaGuard, columns: Object.keys(columns) };
  if (format === "table" || !Object.values(columns).every(hasTextSql))
    return yield* encodeRows(rowBatches(evaluated), options);
  const row = format === "csv" ? csvRowSql(columns, formulaGuard) : jsonRowSql(columns);
  const text = format === "json" ? `${quote(jsonRowStart)} || ${row}` : `${row} || chr(10)`;
  const { head, between, tail } = await encoderOf(options, options.columns, []);
  // The head waits for the first rows, so that a refused query prints nothing.
  let unsent = head;
  for await (const bytes of textBytes(evaluated, text, between)) {
    if (unsent) yield unsent;
    unsent = "";
    yield bytes;
  }
  yield unsent + tail;
}

/** Arrow is loaded only here, since the other formats don't need it. */
export async function* encodeArrow(evaluated: Evaluated, layout: "file" | "stream"): AsyncIterable<Uint8Array> {
  const [{ arrowBatches }, { arrowIpc }] = await Promise.all([
    import("../../../core/serving/formats/arrow-batches.ts"),
    import("../../../core/serving/formats/arrow-ipc.ts"),
  ]);
  yield* arrowIpc(arrowBatches(evaluated), layout);
}
