import { createReadStream } from "node:fs";
import { quote } from "../../sql/text.ts";
import { checkInts, type Evaluated } from "./evaluated.ts";

/**
 * What the SQL `text` gives for each row, end to end, with `between` where two rows meet. DuckDB writes a page at a time
 * to a scratch file, so that rows of any width take no memory outside its limit.
 */
export async function* textBytes(evaluated: Evaluated, text: string, between: string): AsyncIterable<Uint8Array> {
  const { task, table } = evaluated;
  await checkInts(evaluated);
  const path = task.newPath("txt");
  let start = Buffer.byteLength(between);
  for await (const page of task.sql.pageRelations(table)) {
    await task.sql.run(
      `COPY (SELECT encode(${quote(between)} || ${text}) FROM ${page}) TO ${quote(path)} (FORMAT blob)`,
    );
    yield* createReadStream(path, { start });
    start = 0;
  }
}
