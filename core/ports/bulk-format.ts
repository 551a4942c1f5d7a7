import type { Value } from "../base/live/values.ts";
import type { DataType } from "../base/schema/data-type.ts";

// In a bulk read, a format's usual messages go from their bytes into columns on other threads, with no JSON in between. The
// main thread looks up their schemas and makes plans. A plan's reader gives exactly the row that `Format.decode` leads to, or
// else passes the message over, and then `decode` is given it.

/** How to read the values that begin with one prefix. It is plain data, so that another thread can be given it. */
export interface ValuePlan {
  /** It names the value's schema. The payload follows it. */
  readonly prefix: Uint8Array;
  /** "json" if the payload is JSON already. Anything else is for the format's `CompilePlan`. */
  readonly payload: "json" | object;
  /** It is not for a message that has one of these headers. */
  readonly unlessHeaders: readonly string[];
  /** Nor for one whose key begins with one of these bytes. Any other key is text. */
  readonly unlessKeyStarts: readonly number[];
}

/** Where a payload's reader leaves a row. A column's slot is its place among the stream's declared columns. */
export interface RowOutput {
  /** By slot. Each is null to begin with. */
  readonly values: Value[];
  /** Fills a string column with some of the messages' own bytes, which must be UTF-8. */
  setText(slot: number, start: number, length: number): void;
  /** The rules by which a type reads JSON. The function gives undefined unless the value is certainly accepted. */
  jsonReader(type: DataType): (json: string) => Value | undefined;
}

/** Reads the payload between two positions, and says whether it is sure of the row. If not, it may have filled some of it. */
export type PayloadReader = (start: number, end: number) => boolean;

/** `messages` has all the values of one group. */
export type CompilePlan = (payload: object, messages: Buffer, output: RowOutput) => PayloadReader;
