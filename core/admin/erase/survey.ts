import { limits } from "../../base/limits.ts";
import { coarsenRanges } from "../../base/time/buckets.ts";
import type { Counts, Segment } from "../../catalog/entries.ts";
import { type Offsets, unionOffsets } from "../../catalog/offsets.ts";
import type { Removal } from "../../catalog/stream/erasures.ts";
import { sumCounts } from "../../catalog/stream/read.ts";
import type { Session, Table } from "../../sql/session.ts";
import type { Relation } from "../../sql/text.ts";
import type { Part } from "../../storage/erased/erase-segment.ts";
import { findErased, without } from "../../storage/erased/find-erased.ts";
import { isDistinctiveSql } from "../../storage/erased/loose-texts.ts";
import { positions } from "../../storage/source/decode/decode-sql.ts";
import type { GivenValues } from "./given-values.ts";
import type { PlannedRules } from "./plan-rules.ts";
import { type Search, visitParts } from "./stream-parts.ts";
import { inBytes, inColumns, placesOf, wordPattern } from "./value-places.ts";

/** Where a stream has some values. The dry run shows it, and the erasure starts from it. */
export interface Survey {
  readonly archived: Removal;
  readonly read: Removal;
  readonly unread: Counts;
  /** How many segments have any, and the offsets of all the others. */
  readonly segments: number;
  readonly clean: Offsets;
  /** Given values that no message has. */
  readonly unmatched: number;
  /** Messages that stay, and have one of the values somewhere else, and where. Undefined if that was not looked for. */
  readonly mentions: { readonly count: number; readonly places: ReadonlySet<string> } | undefined;
}

export function sumRemovals(all: readonly Removal[]): Removal {
  const times = all.flatMap((removal) => removal.times);
  return { ...sumCounts(all), times: coarsenRanges(times, limits.timeBucketsMax) };
}

/** Searches all of a stream's messages for all of the values, in one pass. */
export async function survey(search: Search, given: GivenValues, { rules, hashes }: PlannedRules): Promise<Survey> {
  const { task, stream } = search;
  const { sql } = task;
  const patterns = await mentionPatterns(sql, given);
  const matched = await sql.create(["hash VARCHAR"]);
  const removals = { archived: sumRemovals([]), read: sumRemovals([]), unread: sumRemovals([]) };
  const hasAny = new Map<Segment, boolean>();
  const mentions = { count: 0, places: new Set<string>() };
  await visitParts(search, async (part, tier) => {
    const found = await findErased(task, stream, { rules, hashes: hashes.name }, part);
    const removal = found.rows > 0 ? await part.measure(found) : undefined;
    const mentioning = patterns && (await findMentions(sql, part, found, patterns));
    const places = mentioning?.rows ? await placesOf(search, part, mentioning.name, patterns?.values ?? []) : [];
    if (removal) await sql.run(`INSERT INTO ${matched} SELECT DISTINCT unnest(hashes) FROM ${found.name}`);
    // Nothing is added up until here, since a part that runs out of memory is visited again.
    mentions.count += mentioning?.rows ?? 0;
    for (const place of places) mentions.places.add(place);
    const name = typeof tier === "string" ? tier : "archived";
    if (removal) removals[name] = sumRemovals([removals[name], removal]);
    if (typeof tier !== "string") hasAny.set(tier, hasAny.get(tier) || found.rows > 0);
  });
  const [[unmatched = 0] = []] = await sql.numbers(
    `SELECT count(*) FROM ${hashes.name} ANTI JOIN ${matched} USING (hash) WHERE is_given`,
  );
  const clean = [...hasAny].flatMap(([segment, hasOne]) => (hasOne ? [] : [segment.offsets]));
  const segments = hasAny.size - clean.length;
  return { ...removals, segments, clean: unionOffsets(clean), unmatched, mentions: patterns && mentions };
}

/** Patterns for the values as whole words. A short one is looked for only in rejects and tombstones. */
interface MentionPatterns {
  readonly values: readonly string[];
  readonly distinctive: string | undefined;
  readonly short: string | undefined;
}

async function mentionPatterns(sql: Session, { fields, texts }: GivenValues): Promise<MentionPatterns | undefined> {
  if (fields.length > 1 || texts.rows > limits.mentionedValuesMax) return undefined;
  const values = await sql.rows(`SELECT text, ${isDistinctiveSql("text")} FROM ${texts.name}`);
  const patternOf = (wanted: boolean): string | undefined => {
    const words = values.flatMap(([text, isDistinctive]) => (isDistinctive === wanted ? String(text) : []));
    return words.length > 0 ? wordPattern(words) : undefined;
  };
  return { values: values.map(([text]) => String(text)), distinctive: patternOf(true), short: patternOf(false) };
}

/** The positions of the messages that stay and have a value. */
async function findMentions(
  sql: Session,
  part: Part,
  found: Table,
  patterns: MentionPatterns,
): Promise<Table | undefined> {
  const { rows, messages } = part;
  const mentioning: string[] = [];
  if (messages && patterns.short)
    mentioning.push(`${messages} ANTI JOIN ${rows} USING (${positions}) WHERE ${inBytes(patterns.short)}`);
  if (messages && patterns.distinctive) mentioning.push(`${messages} WHERE ${inBytes(patterns.distinctive)}`);
  if (!part.hasAllMessages && patterns.distinctive)
    mentioning.push(`${rows} AS _record WHERE ${inColumns(patterns.distinctive)}`);
  if (mentioning.length === 0) return undefined;
  const all: Relation = `(${mentioning.map((each) => `SELECT ${positions} FROM ${each}`).join(" UNION ")})`;
  return sql.table(without(all, found));
}
