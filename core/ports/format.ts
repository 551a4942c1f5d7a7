import type { Schema } from "../base/schema/data-type.ts";

/**
 * Turns messages that aren't plain JSON into JSON, which is then checked against the stream's columns like
 * any other. Plain JSON needs no format, and never passes through JavaScript.
 */
export interface Format {
  readonly kind: "format";
  /** Changes when the same bytes would decode differently, so that history is decoded again. */
  readonly identity: string;
  /** Whether its messages are a database's changes. Each result then has a `change`, and only a table can use it. */
  readonly capturesChanges?: boolean;
  /**
   * One result for each message. A fault that may pass, such as a registry that is down, is thrown as
   * `unavailable`: it pauses the stream and rejects nothing.
   */
  decode(messages: readonly RawMessage[], context: DecodeContext): Promise<readonly Decoded[]>;
  /** One result for each of the keys of a table's tombstones, which have no value. Without it, a key is read as text. */
  decodeKeys?(keys: readonly Omit<RawMessage, "value">[], context: DecodeContext): Promise<readonly DecodedKey[]>;
}

export interface DecodeContext {
  /** Whether any column comes from the key. If none does, no key is a reason to reject. */
  readonly readsKey: boolean;
  /** The columns that the results are going to be checked against. @internal */
  readonly columns?: Schema;
  readonly signal?: AbortSignal | undefined;
}

export interface RawMessage {
  readonly key: Uint8Array | null;
  readonly value: Uint8Array;
  readonly headers: readonly (readonly [name: string, value: Uint8Array | null])[];
}

/** `key` replaces the message's key where that is encoded too. */
export type Decoded =
  { readonly json: string; readonly key?: string; readonly change?: CapturedChange } | { readonly reject: string };

/** The key as text, or as a JSON object if it has fields. */
export type DecodedKey = { readonly key: string } | { readonly reject: string };

/** What a message did to a database's table. */
export interface CapturedChange {
  /**
   * For "write" and "snapshot", `json` is the row. For "delete", `key` is a JSON object with the row's key, and `json` is
   * not read. For "truncate", neither is.
   */
  readonly kind: "write" | "snapshot" | "delete" | "truncate";
  /** When it happened at its source, in milliseconds. It takes the place of the log's timestamp. */
  readonly at: number;
  /** Top-level fields that a write left as they were, and whose values the message lacks. `json` leaves them out. */
  readonly unchanged?: readonly string[];
}
