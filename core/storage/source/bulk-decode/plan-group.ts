import type { ValuePlan } from "../../../ports/bulk-format.ts";
import { type BulkFormat, type DecodeContext, plainRowHeader } from "../../../ports/format.ts";
import { lengthBytes, type MessageGroup } from "../spool/message-group.ts";
import { hasPrefix, mentions } from "./find-bytes.ts";

/** A message tries each plan in turn, so only the commonest prefixes get one. */
const plansMax = 64;
/** Corrupt values each have a prefix of their own, and looking those up here too would double the requests. */
const messagesPerPlanMin = 2;

interface Counted {
  readonly prefix: Uint8Array;
  messages: number;
}

/** Has a format make plans for the schemas that a group's values name. */
export async function planGroup(format: BulkFormat, group: MessageGroup, context: DecodeContext): Promise<ValuePlan[]> {
  const common = countPrefixes(format, group)
    .filter(({ messages }) => messages >= messagesPerPlanMin)
    .sort((a, b) => b.messages - a.messages)
    .slice(0, plansMax)
    .map(({ prefix }) => prefix);
  // Every value begins with the empty prefix, so that must be tried last.
  common.sort((a, b) => Number(a.length === 0) - Number(b.length === 0));
  return common.length > 0 ? format.plan(common, context) : [];
}

function countPrefixes(format: BulkFormat, { rows, values, headers }: MessageGroup): Counted[] {
  const bytes = Buffer.from(values.bytes.buffer, values.bytes.byteOffset, values.bytes.length);
  const found = new Map<string, Counted>();
  let last: Counted | undefined;
  const overriding = [format.schemaHeader, plainRowHeader[0]].map((name) => Buffer.from(name));
  let end = 0;
  let headersEnd = 0;
  for (let row = 0; row < rows; row++) {
    const headersStart = headersEnd;
    const headersLength = headers.lengths[row] as number;
    if (headersLength >= 0) headersEnd += lengthBytes + headersLength;
    const valueLength = values.lengths[row] as number;
    if (valueLength < 0) continue;
    const start = end + lengthBytes;
    end = start + valueLength;
    const length = format.prefixLength(bytes, start, end);
    if (last?.prefix.length !== length || !hasPrefix(bytes, start, last.prefix)) {
      const text = bytes.toString("latin1", start, start + length);
      last = found.get(text) ?? { prefix: new Uint8Array(bytes.subarray(start, start + length)), messages: 0 };
      found.set(text, last);
    }
    // With one of those headers, a value's first bytes name no schema, so they must not be what has one looked up.
    if (last.messages >= messagesPerPlanMin || !mentions(headers.bytes, headersStart, headersEnd, overriding))
      last.messages++;
  }
  return [...found.values()];
}
