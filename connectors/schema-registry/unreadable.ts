/** A fault of one message, or of the schema that it names. Waiting won't cure it, so the message is a reject. */
export class Unreadable extends Error {}
