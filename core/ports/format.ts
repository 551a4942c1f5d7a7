/**
 * Turns messages that aren't plain JSON into JSON, which is then checked against the stream's columns like
 * any other. Plain JSON needs no format, and never passes through JavaScript.
 */
export interface Format {
  readonly kind: "format";
  /** Changes when the same bytes would decode differently, so that history is decoded again. */
  readonly identity: string;
  /**
   * One result for each message. A fault that may pass, such as a registry that is down, is thrown as
   * `unavailable`: it pauses the stream and rejects nothing.
   */
  decode(messages: readonly RawMessage[], context: DecodeContext): Promise<readonly Decoded[]>;
}

export interface DecodeContext {
  /** Whether any column comes from the key. If none does, no key is a reason to reject. */
  readonly readsKey: boolean;
  readonly signal?: AbortSignal | undefined;
}

export interface RawMessage {
  readonly key: Uint8Array | null;
  readonly value: Uint8Array;
  readonly headers: readonly (readonly [name: string, value: Uint8Array | null])[];
}

/** `key` replaces the message's key where that is encoded too. */
export type Decoded = { readonly json: string; readonly key?: string } | { readonly reject: string };
