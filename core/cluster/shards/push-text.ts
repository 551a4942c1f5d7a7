import type { SignedRow } from "../../base/live/values.ts";
import type { Schema } from "../../base/schema/data-type.ts";
import type { Extents } from "../../catalog/job/extents.ts";
import { rejectColumns } from "../../operators/common/evaluation/rejects.ts";
import type { PushResult } from "../../operators/common/live/push-result.ts";
import { callColumnsOf } from "../../operators/process/calls.ts";
import type { Step } from "../../operators/step.ts";
import { exactJson, signedRowParser } from "../../sql/live-rows.ts";

// What a shard's live operators have changed goes to the job's owner as JSON, so that neither needs SQL for it.

type RowsJson = readonly (readonly unknown[])[];

interface PushJson {
  readonly rows: RowsJson;
  readonly rejects: RowsJson;
  readonly earlyRejects: RowsJson;
  readonly calls: RowsJson;
}

/** A sharded step has no `process` step but itself, if it is one. */
export function pushResultText(step: Step, { rows, rejects, earlyRejects, calls }: PushResult): string {
  const json: PushJson = {
    rows: rowsToJson(step.columns, rows),
    rejects: rowsToJson(rejectColumns, rejects),
    earlyRejects: rowsToJson(rejectColumns, earlyRejects),
    calls: step.kind === "process" ? rowsToJson(callColumnsOf(step), calls.get(step.name) ?? []) : [],
  };
  return JSON.stringify(json);
}

/** All of the shards' changes together. */
export function parsePushResults(step: Step, texts: readonly string[], extents: Extents): PushResult {
  const all = texts.map((text) => JSON.parse(text) as PushJson);
  const parse = (columns: Schema, part: keyof PushJson): SignedRow[] =>
    all.flatMap((json) => json[part]).map(signedRowParser(columns));
  return {
    rows: parse(step.columns, "rows"),
    rejects: parse(rejectColumns, "rejects"),
    earlyRejects: parse(rejectColumns, "earlyRejects"),
    calls: new Map(step.kind === "process" ? [[step.name, parse(callColumnsOf(step), "calls")]] : []),
    extents,
  };
}

function rowsToJson(columns: Schema, rows: readonly SignedRow[]): RowsJson {
  const types = Object.values(columns);
  return rows.map(({ values, time, id, sign }) => [
    ...types.map((type, at) => exactJson(values[at] ?? null, type)),
    time,
    id,
    sign,
  ]);
}
