import type { Ranges } from "../../base/time/ranges.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import type { LookupStep } from "../../operators/lookup/step.ts";
import { jsonSql } from "../../sql/json-sql.ts";
import { structOf } from "../../sql/text.ts";
import { replyRows } from "../budget/reply-size.ts";
import { storedIn } from "./join-records.ts";
import { sidesOf } from "./join-sides.ts";
import { joinRecord, recordColumns, statesOf } from "./join-states.ts";
import { searchFor } from "./key-search.ts";
import type { KeyRecord } from "./reports.ts";

/** One key's left records in a join with a table, each with the version that it found, or with why it found none. */
export async function lookupRecords(
  evaluation: Evaluation,
  step: LookupStep,
  key: unknown,
  times: Ranges,
  limit: number,
): Promise<KeyRecord[]> {
  const { task, snapshot } = evaluation;
  const [side] = sidesOf(step);
  const record = jsonSql(structOf(step.left.columns), { kind: "struct", fields: step.left.columns, nullable: false });
  const states = await statesOf(evaluation, side, times, searchFor(step, key));
  const rows = await replyRows(
    task,
    `(SELECT ${recordColumns}, ${record}, _partner FROM ${states} ORDER BY _time, _id LIMIT ${limit})`,
  );
  const records: KeyRecord[] = [];
  for (const row of rows) {
    const basics = joinRecord(snapshot, side, row);
    const [fields, partner] = row.slice(recordColumns.length);
    const inForce = typeof partner === "string" ? [partner] : [];
    const isMatched = basics.state === "matched";
    records.push({
      ...basics,
      storedIn: await storedIn(evaluation, basics),
      record: JSON.parse(String(fields)),
      partners: isMatched ? inForce : [],
      ...(step.where && { failedCondition: isMatched ? [] : inForce }),
      nearMiss: null,
    });
  }
  return records;
}
