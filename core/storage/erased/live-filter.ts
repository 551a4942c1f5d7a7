import { isUtf8 } from "node:buffer";
import { limits } from "../../base/limits.ts";
import { positionsOf, type Value } from "../../base/live/values.ts";
import type { Range } from "../../base/time/ranges.ts";
import type { Catalog } from "../../catalog/catalog.ts";
import type { ErasedValues, ErasureRule } from "../../catalog/stream/erased-values.ts";
import { declaredColumns, type StreamSpec } from "../../plan/stream-spec.ts";
import type { PackedMessages } from "../source/head/packed-messages.ts";
import { type DecodingWriter, liveDecoder, type Outcome } from "../source/live-decode/decoder.ts";
import type { TaskContext } from "../tasks/task-runner.ts";
import { listedField, liveItems, storedItemsSql } from "./field-items.ts";
import { columnOfField, liveText, slotsOf } from "./field-text.ts";
import { matcherOf } from "./find-erased.ts";
import { hashLength, keyedHash } from "./keyed-hash.ts";
import { LooseTexts } from "./loose-texts.ts";

/** A rule, ready for messages. */
interface LiveRule {
  readonly secret: string;
  /** The text of its fields in an accepted record, if they are all columns. */
  readonly stored: ((row: readonly Value[]) => string | undefined) | undefined;
  /** Decodes only its fields, for the messages whose columns don't give them. */
  readonly decoder: () => DecodingWriter;
  readonly parsed: (row: readonly Value[]) => string | undefined;
  readonly loose: LooseTexts;
  readonly lists: LiveLists | undefined;
}

/** Reads the lists that messages have in a rule's field. */
interface LiveLists {
  /** Whether a message may have one, by what the rule's own decoder made of it. */
  readonly isPossible: (fields: Outcome) => boolean;
  /** Decodes the field as JSON. */
  readonly decoder: () => DecodingWriter;
  readonly items: ReturnType<typeof liveItems>;
}

/** Some of one partition's messages. */
interface Read extends Range {
  readonly messages: PackedMessages;
}

interface MessageBytes {
  readonly key: Buffer | undefined;
  readonly value: Buffer | undefined;
  readonly headers: Buffer | undefined;
}

/** The live form of `findErased`. */
export class LiveFilter {
  readonly stamp: number;
  readonly #hasFormat: boolean;
  readonly #rules: readonly LiveRule[];
  /** By their first digit: the hashes in order, end to end. A set would take three times the memory. */
  readonly #hashes: ReadonlyMap<string, string>;

  constructor(stream: StreamSpec, { stamp, rules }: ErasedValues, hashes: ReadonlyMap<string, string>) {
    this.stamp = stamp;
    this.#hasFormat = stream.format !== undefined;
    this.#rules = rules.map((rule) => liveRuleOf(stream, rule));
    this.#hashes = hashes;
  }

  /** The live decoder's outcomes, with "erased" for each message that has an erased value, or "doubtful" if SQL must judge. */
  async apply(read: Read, decoded: readonly Outcome[], signal: AbortSignal): Promise<Outcome[]> {
    const outcomes = [...decoded];
    for (const rule of this.#rules) {
      const unread = this.#markStored(rule, outcomes);
      if (unread.size === 0) continue;
      const fields = await decodeWith(rule.decoder(), read, signal);
      for (const [at, message] of bytesOf(read).entries())
        if (unread.has(at)) outcomes[at] = this.#judge(rule, outcomes[at] as Outcome, fields[at] as Outcome, message);
      const { lists } = rule;
      const listed = [...unread].filter((at) => outcomes[at] !== "erased" && lists?.isPossible(fields[at] as Outcome));
      if (!lists || listed.length === 0) continue;
      const sent = await decodeWith(lists.decoder(), read, signal);
      for (const at of listed)
        outcomes[at] = this.#judgeList(rule, lists, outcomes[at] as Outcome, sent[at] as Outcome);
    }
    return outcomes;
  }

  #judgeList(rule: LiveRule, lists: LiveLists, outcome: Outcome, sent: Outcome): Outcome {
    if (typeof sent === "string") return sent === "doubtful" ? sent : outcome;
    const items = lists.items(String(sent[0]));
    if (items === "doubtful") return items;
    return items.some((item) => this.#has(rule, item)) ? "erased" : outcome;
  }

  /** Judges the records whose columns have the rule's fields, and gives the indexes of the messages that are left. */
  #markStored(rule: LiveRule, outcomes: Outcome[]): Set<number> {
    const unread = new Set<number>();
    for (const [at, outcome] of outcomes.entries()) {
      if (outcome === "erased" || outcome === "doubtful") continue;
      const text = typeof outcome === "string" ? undefined : rule.stored?.(outcome);
      if (text === undefined) unread.add(at);
      else if (this.#has(rule, text)) outcomes[at] = "erased";
    }
    return unread;
  }

  #judge(rule: LiveRule, outcome: Outcome, fields: Outcome, { key, value, headers }: MessageBytes): Outcome {
    if (fields === "doubtful") return fields;
    const text = typeof fields === "string" ? undefined : rule.parsed(fields);
    if (text !== undefined) return this.#has(rule, text) ? "erased" : outcome;
    const isAccepted = typeof outcome !== "string";
    const searched = isAccepted ? [key] : [key, value, headers];
    // SQL searches what a format has made of a reject, and has its own way with bytes that are not text.
    const isUnusual = (bytes: Buffer | undefined): boolean =>
      bytes !== undefined && (bytes.length > limits.liveLooseBytesMax || !isUtf8(bytes));
    if (searched.some(isUnusual) || (this.#hasFormat && outcome === "rejected")) return "doubtful";
    const texts = [
      ...(key ? rule.loose.ofKey(key.toString()) : []),
      ...(isAccepted ? [] : rule.loose.ofReject(value?.toString() ?? "", headers?.toString() ?? "")),
    ];
    return texts.some((loose) => this.#has(rule, loose)) ? "erased" : outcome;
  }

  #has({ secret }: LiveRule, text: string): boolean {
    const hash = keyedHash(secret, text);
    const sorted = this.#hashes.get(hash.charAt(0)) ?? "";
    let low = 0;
    let high = sorted.length / hashLength;
    while (low < high) {
      const middle = (low + high) >> 1;
      const other = sorted.slice(middle * hashLength, (middle + 1) * hashLength);
      if (other === hash) return true;
      if (other < hash) low = middle + 1;
      else high = middle;
    }
    return false;
  }
}

function liveRuleOf(stream: StreamSpec, rule: ErasureRule): LiveRule {
  const { fields, secret } = rule;
  const columns = fields.flatMap((field) => columnOfField(stream, field) ?? []);
  const slots = slotsOf(fields);
  const { table: _, ...plain } = stream;
  return {
    secret,
    stored: columns.length === fields.length ? liveText(fields, positionsOf(stream.columns, columns)) : undefined,
    decoder: liveDecoder({ ...plain, columns: slots }),
    parsed: liveText(fields, positionsOf(slots, Object.keys(slots))),
    loose: new LooseTexts(rule),
    lists: liveListsOf(stream, rule),
  };
}

function liveListsOf(stream: StreamSpec, { fields }: ErasureRule): LiveLists | undefined {
  const field = listedField(fields);
  if (!field) return undefined;
  const { table: _, ...plain } = stream;
  const asJson = { ...field, type: { kind: "json", nullable: true, origin: field.type.origin } } as const;
  // A database sends its JSON as text, which its format takes apart only for a column that is not text.
  const mayBeText = stream.format !== undefined && storedItemsSql(declaredColumns(stream), fields) !== undefined;
  return {
    isPossible: (read) => read === "rejected" || (mayBeText && typeof read !== "string"),
    decoder: liveDecoder({ ...plain, columns: slotsOf([asJson]) }),
    items: liveItems(field.type),
  };
}

async function decodeWith(writer: DecodingWriter, read: Read, signal: AbortSignal): Promise<readonly Outcome[]> {
  read.messages.replay(read, writer);
  return (await writer.finish(signal)).outcomes;
}

function bytesOf(read: Read): MessageBytes[] {
  const all: MessageBytes[] = [];
  read.messages.replay(read, {
    full: false,
    add(_offset, _loggedAt, bytes, keyStart, keyLength, valueStart, valueLength, headersStart, headersLength) {
      const view = (start: number, length: number): Buffer | undefined =>
        length > 0 ? Buffer.from(bytes.buffer, bytes.byteOffset + start, length) : undefined;
      all.push({
        key: view(keyStart, keyLength),
        value: view(valueStart, valueLength),
        headers: view(headersStart, headersLength),
      });
    },
  });
  return all;
}

/** The filters that each open project has loaded. */
const loaded = new WeakMap<Catalog, Map<StreamSpec, LiveFilter>>();

/** It runs SQL only when more values have been erased since it was last asked. */
export async function liveFilterOf(
  { catalog, tasks }: TaskContext,
  stream: StreamSpec,
  values: ErasedValues,
  signal: AbortSignal,
): Promise<LiveFilter> {
  const filters = loaded.get(catalog) ?? new Map<StreamSpec, LiveFilter>();
  loaded.set(catalog, filters);
  const known = filters.get(stream);
  if (known?.stamp === values.stamp) return known;
  const groups = await tasks.quick().run(signal, async (task) => {
    const { hashes } = await matcherOf(task, values);
    return task.sql.rows(`SELECT hash[1], string_agg(hash, '' ORDER BY hash) FROM ${hashes} GROUP BY 1`);
  });
  const filter = new LiveFilter(stream, values, new Map(groups.map(([first, all]) => [String(first), String(all)])));
  filters.set(stream, filter);
  return filter;
}
