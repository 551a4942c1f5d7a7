import { invalid } from "../../base/errors.ts";
import { formatInstant } from "../../base/time/instant.ts";
import { contains, intersect, type Ranges, since, widen } from "../../base/time/ranges.ts";
import { partitionKeyOf } from "../../catalog/offsets.ts";
import type { Evaluation } from "../../operators/common/evaluation/evaluation.ts";
import { hasCondition } from "../../operators/join/condition.ts";
import type { JoinStep } from "../../operators/join/step.ts";
import { jsonSql } from "../../sql/json-sql.ts";
import { inRanges, micros, quote, structOf } from "../../sql/text.ts";
import { findSegmentsWhere } from "../../storage/index/read-segments.ts";
import { replyRows } from "../budget/reply-size.ts";
import { pairsThatPass } from "./join-matches.ts";
import { type Side, sidesOf } from "./join-sides.ts";
import { joinRecord, recordColumns, statesOf } from "./join-states.ts";
import { searchFor } from "./key-search.ts";
import type { JoinRecord, JoinsReport, KeyRecord, MatchState } from "./reports.ts";

/** The last record of a page. `side` is an index into the sides that are being listed. */
type Cursor = readonly [time: number, side: number, id: string];

export interface Page {
  readonly times: Ranges;
  readonly state: MatchState | undefined;
  readonly limit: number;
  readonly after: string | undefined;
}

/** Records of some sides in time order. A page starts after a given record, so new records never shift it. */
export async function joinPage(
  evaluation: Evaluation,
  sides: readonly Side[],
  { times, state, limit, after }: Page,
): Promise<JoinsReport> {
  const [time, lastSide, lastId] = after === undefined ? [] : parseCursor(after);
  const found: { cursor: Cursor; record: JoinRecord }[] = [];
  for (const [at, side] of sides.entries()) {
    const states = await statesOf(evaluation, side, time === undefined ? times : intersect(times, since(time)));
    const later =
      time === undefined ? "true" : `(_time, ${at}, _id) > (${micros(time)}, ${lastSide}, ${quote(lastId ?? "")})`;
    const rows = await replyRows(
      evaluation.task,
      `(SELECT ${recordColumns} FROM ${states}
      WHERE ${state ? `_state = ${quote(state)}` : "_state <> 'matched'"} AND ${later} ORDER BY _time, _id LIMIT ${limit + 1})`,
    );
    for (const row of rows)
      found.push({ cursor: [Number(row[1]), at, String(row[4])], record: joinRecord(evaluation.snapshot, side, row) });
  }
  const page = found.sort((a, b) => a.cursor[0] - b.cursor[0] || a.cursor[1] - b.cursor[1]).slice(0, limit);
  const last = found.length > limit ? page.at(-1) : undefined;
  return {
    records: page.map(({ record }) => record),
    next: last ? Buffer.from(JSON.stringify(last.cursor)).toString("base64url") : null,
  };
}

function parseCursor(text: string): Cursor {
  try {
    const [time, side, id]: unknown[] = JSON.parse(Buffer.from(text, "base64url").toString());
    if (Number.isSafeInteger(time) && Number.isSafeInteger(side) && typeof id === "string")
      return [Number(time), Number(side), id];
  } catch {}
  throw invalid(`"${text}" is not a place in the list.`, 'Give "after" the "next" of the page before.');
}

/** One key's records on both sides, with where each is stored and what it matched or nearly did. */
export async function keyRecords(
  evaluation: Evaluation,
  step: JoinStep,
  key: unknown,
  times: Ranges,
  limit: number,
): Promise<KeyRecord[]> {
  const { task, snapshot } = evaluation;
  const search = searchFor(step, key);
  const sides = sidesOf(step);
  // Twice the reach, so that a miss just outside the range is seen.
  const reachMs = 2 * (Math.abs(step.beforeMs) + Math.abs(step.afterMs));
  const tables: string[] = [];
  for (const side of sides)
    tables.push((await task.sql.table(await statesOf(evaluation, side, widen(times, reachMs, reachMs), search))).name);
  const [left = "", right = ""] = tables;
  const passing = hasCondition(step) && (await task.sql.table(await pairsThatPass(evaluation, step, left, right))).name;
  const records: KeyRecord[] = [];
  for (const [at, side] of sides.entries()) {
    // How far a record `_b` of the other side lies outside the range of `_a`. For a partner it is zero or less.
    const outside = `greatest(_b._time - _a._time - ${micros(side.afterMs)}, _a._time - ${micros(side.beforeMs)} - _b._time)`;
    const record = jsonSql(structOf(side.own.columns, "_a."), {
      kind: "struct",
      fields: side.own.columns,
      nullable: false,
    });
    const pair =
      side.side === "left" ? "_leftId = _a._id AND _rightId = _b._id" : "_leftId = _b._id AND _rightId = _a._id";
    const passes = passing ? `EXISTS (FROM ${passing} WHERE ${pair})` : "true";
    const idsInRange = (condition: string): string =>
      `(SELECT to_json(list(_b._id ORDER BY _b._time, _b._id)) FROM ${tables[1 - at]} _b WHERE ${outside} <= 0 AND ${condition})`;
    const rows = await replyRows(
      task,
      `(SELECT ${recordColumns}, ${record}, ${idsInRange(passes)}, ${idsInRange(`NOT ${passes}`)},
        (SELECT to_json(min(struct_pack(by := ${outside} // 1000, ms := _b._time // 1000, id := _b._id))) FROM ${tables[1 - at]} _b
          WHERE ${outside} > 0)
      FROM (FROM ${tables[at]} WHERE ${inRanges("_time", times)} ORDER BY _time, _id LIMIT ${limit}) _a ORDER BY _time, _id)`,
    );
    for (const row of rows) {
      const basics = joinRecord(snapshot, side, row);
      const [fields, partners, failed, nearest] = row
        .slice(recordColumns.length)
        .map((json) => JSON.parse(String(json)));
      const nearMiss =
        basics.state !== "matched" && nearest
          ? { id: nearest.id, time: formatInstant(nearest.ms), byMs: nearest.by }
          : null;
      records.push({
        ...basics,
        storedIn: await storedIn(evaluation, basics),
        record: fields,
        partners: partners ?? [],
        ...(step.where && { failedCondition: failed ?? [] }),
        nearMiss,
      });
    }
  }
  return records.sort((a, b) => (a.time < b.time ? -1 : a.time > b.time ? 1 : 0)).slice(0, limit);
}

export async function storedIn({ task, snapshot }: Evaluation, { position, tier }: JoinRecord): Promise<string | null> {
  if (!position || tier !== "archive") return tier;
  const partitionKey = partitionKeyOf(position.source, position.partition);
  const [segment] = await findSegmentsWhere(task.pages, snapshot, position.stream, ({ offsets }) =>
    contains(offsets[partitionKey] ?? [], Number(position.offset)),
  );
  return segment ? task.locate(segment.file) : null;
}
