import type { ValuePlan } from "../../../core/ports/bulk-format.ts";
import type { DecodeContext, RawMessage } from "../../../core/ports/format.ts";
import { frameOf, schemaHeaders } from "../frame.ts";
import { frameOpener, type Reading } from "../read-frames.ts";
import { Undecided } from "../registry-client.ts";
import { asUnreadable } from "../unreadable.ts";
import { type Target, targetOf, Unusual, unusual } from "./target.ts";

/** The first bytes of a key that names its schema. */
const frameStarts = [0, 1];

export const messageWith = (value: Uint8Array): RawMessage => ({ key: null, value, headers: [] });

/** Fetches the schemas that some prefixes name, and plans how to read their payloads. */
export async function planFrames(
  prefixes: readonly Uint8Array[],
  context: DecodeContext,
  reading: Reading,
): Promise<ValuePlan[]> {
  const frames = new Map(prefixes.map((prefix) => [prefix, frameOf(messageWith(prefix), "value")]));
  try {
    const open = await frameOpener([...frames.values()], reading);
    return plansFor(prefixes, context, (prefix, target) => {
      const { payload, resolved } = open(frames.get(prefix) ?? unusual());
      return payload.length === 0 ? resolved.plan(target) : unusual();
    });
  } catch (error) {
    // The messages that have no plan may name a schema which settles it.
    if (error instanceof Undecided) return [];
    throw error;
  }
}

/** Leaves out each prefix at which `plan` throws `Unusual` or `Unreadable`. */
export function plansFor(
  prefixes: readonly Uint8Array[],
  { stream, readsKey }: DecodeContext,
  plan: (prefix: Uint8Array, target: Target) => ValuePlan["payload"],
): ValuePlan[] {
  if (!stream) return [];
  const exceptions = readsKey
    ? { unlessHeaders: [schemaHeaders.value, schemaHeaders.key], unlessKeyStarts: frameStarts }
    : { unlessHeaders: [schemaHeaders.value], unlessKeyStarts: [] };
  return prefixes.flatMap((prefix) => {
    try {
      // A plan that nests too deeply to be copied to a thread fails here, where that costs only speed.
      return [{ prefix, payload: structuredClone(plan(prefix, targetOf(stream))), ...exceptions }];
    } catch (error) {
      if (!(error instanceof Unusual)) asUnreadable(error);
      return [];
    }
  });
}
