import type { Schema } from "../base/schema/data-type.ts";
import type { CompilePlan, ValuePlan } from "./bulk-format.ts";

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
  /** Called for each of its streams when a project opens, and before `identity` is read. @internal */
  open?(context: OpenFormatContext): Promise<{ close(): void }>;
  /**
   * Gives the function that writes rows as the topic's other consumers expect them. It throws `invalid` if there is no
   * way to, and so does that function for a row that doesn't fit. @internal
   */
  encoder?(context: StreamLayout & Pick<DecodeContext, "signal">): Promise<Encode>;
  /** Its quicker way to read a backlog, if it has one. @internal */
  readonly bulk?: BulkFormat;
}

export interface BulkFormat {
  /** How many of a value's first bytes name its schema. It is called for every message of a backlog. */
  prefixLength(bytes: Uint8Array, start: number, end: number): number;
  /** A message with this header names its schema there instead. */
  readonly schemaHeader: string;
  /** Gives plans for those of the prefixes that it can, in the same order. It throws `unavailable` as `decode` does. */
  plan(prefixes: readonly Uint8Array[], context: DecodeContext): Promise<ValuePlan[]>;
  /** For the main thread. Another thread imports the same function. */
  readonly compile: CompilePlan;
}

/** A message with this header has a row as JSON, and is not given to its stream's format. */
export const plainRowHeader = ["__continuum_format", "json"] as const;

/** What a stream expects of its messages. */
export interface StreamLayout {
  readonly topic: string;
  /** The columns that the results are going to be checked against. */
  readonly columns: Schema;
  /** A table's key columns, as they are read from the fields of a tombstone's key. */
  readonly tombstoneColumns: Schema;
}

export interface OpenFormatContext {
  /** The folder of the config file. */
  readonly root: string;
  readonly stream: StreamLayout;
  readonly notes: FormatNotes;
}

/** Where a format keeps a choice that depends on the outside world, so that each later run makes the same one. */
export interface FormatNotes {
  /** The project's note of that name. The first caller's `make` supplies it, and it never changes. */
  once(name: string, make: () => Promise<string>): Promise<string>;
}

/**
 * `value` has each column's value at the path that the column is read from. `key` is the same for the key's fields, or
 * its one value. A result without a `key` leaves that as text.
 */
export type Encode = (message: {
  readonly value: Readonly<Record<string, unknown>>;
  readonly key: unknown;
}) => Promise<Encoded> | Encoded;

export interface Encoded {
  readonly value: Uint8Array | string;
  readonly key?: Uint8Array;
}

export interface DecodeContext {
  /** Whether any column comes from the key. If none does, no key is a reason to reject. */
  readonly readsKey: boolean;
  /** The columns that the results are going to be checked against. @internal */
  readonly columns?: Schema;
  /** It is the same object at each call for one stream. @internal */
  readonly stream?: StreamLayout;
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
