import type { Type } from "protobufjs";
import { messageOf } from "../../core/base/errors.ts";
import { registryLimits } from "../schema-registry/limits.ts";
import { Unreadable } from "../schema-registry/unreadable.ts";
import type { Message } from "./fields.ts";

export const tooDeep = `it nests over ${registryLimits.protobufDepthMax} deep`;

/** What protobufjs throws, and what that means. */
const reasons: readonly (readonly [RegExp, string])[] = [
  [/^index out of range.*/, "it ends too soon, or a length in it is wrong"],
  [/^max depth exceeded/, tooDeep],
  [/^missing required '(.*)'/, 'it lacks the required field "$1"'],
  [/.*utf-8.*/i, "its text is not UTF-8"],
];

export function decodeMessage(type: Type, bytes: Uint8Array): Message {
  try {
    return type.decode(bytes) as unknown as Message;
  } catch (error) {
    const message = messageOf(error);
    const known = reasons.find(([pattern]) => pattern.test(message));
    throw new Unreadable(known ? message.replace(...known) : `it is not Protobuf, or is corrupt (${message})`);
  }
}
