import type { ValuePlan } from "../../../ports/bulk-format.ts";
import type { BulkFormat, DecodeContext } from "../../../ports/format.ts";
import { lengthBytes, type MessageGroup } from "../spool/message-group.ts";

/** A message tries each plan in turn, so only the commonest prefixes get one. */
const plansMax = 64;
/** Corrupt values each have a prefix of their own, and looking those up here too would double the requests. */
const messagesPerPlanMin = 2;

interface Counted {
  readonly prefix: Uint8Array;
  messages: number;
}

/** Has a format make plans for the schemas that a group's values name. */
export function planGroup(format: BulkFormat, group: MessageGroup, context: DecodeContext): Promise<ValuePlan[]> {
  const common = countPrefixes(format, group)
    .filter(({ messages }) => messages >= messagesPerPlanMin)
    .sort((a, b) => b.messages - a.messages)
    .slice(0, plansMax)
    .map(({ prefix }) => prefix);
  // Every value begins with the empty prefix, so that must be tried last.
  common.sort((a, b) => Number(a.length === 0) - Number(b.length === 0));
  return format.plan(common, context);
}

function countPrefixes(format: BulkFormat, { rows, values }: MessageGroup): Counted[] {
  const bytes = Buffer.from(values.bytes.buffer, values.bytes.byteOffset, values.bytes.length);
  const found = new Map<string, Counted>();
  let last: Counted | undefined;
  let end = 0;
  for (let row = 0; row < rows; row++) {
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
    last.messages++;
  }
  return [...found.values()];
}

/** Prefixes differ at their ends, so it begins there. */
export function hasPrefix(bytes: Uint8Array, start: number, prefix: Uint8Array): boolean {
  for (let at = prefix.length - 1; at >= 0; at--) if (bytes[start + at] !== prefix[at]) return false;
  return true;
}
