/** A fault of one message, or of the schema that it names. Waiting won't cure it, so the message is a reject. */
export class Unreadable extends Error {}

/** Any other error is thrown again. */
export function asUnreadable(error: unknown): Unreadable {
  if (error instanceof Unreadable) return error;
  // A default that holds itself is one way to this, and it would happen again at each try.
  if (isStackOverflow(error)) return new Unreadable("its schema nests too deeply");
  throw error;
}

export function isStackOverflow(error: unknown): boolean {
  return error instanceof RangeError && /call stack/.test(error.message);
}
