/**
 * Thrown to stop reading a message. The first fault decides, since nothing later in a message can undo a reject, and
 * doubt is always safe. It is not an Error, because a stack trace would cost more than the decoding does.
 */
export class Verdict {
  readonly outcome: "rejected" | "doubtful";

  constructor(outcome: "rejected" | "doubtful") {
    this.outcome = outcome;
  }
}

/** Stops at a message that the SQL decoder is certain to reject. */
export function reject(): never {
  throw new Verdict("rejected");
}

/** Stops at a message that only the SQL decoder can judge. */
export function doubt(): never {
  throw new Verdict("doubtful");
}
