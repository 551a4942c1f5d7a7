import { exactText } from "./exact-json.ts";

const shownLengthMax = 60;

/** Why one message is a reject, in whole sentences that give the cause and the remedy. */
export class Rejection extends Error {}

/** `problem` goes on from the value, as in `The field "price" is "x", which is no decimal.` */
export function badField(name: string, value: unknown, problem: string, remedy: string): Rejection {
  const text = exactText(value);
  const start = text.slice(0, shownLengthMax).replace(/\p{Surrogate}$/u, "");
  const shown = start === text ? text : `${start}…`;
  return new Rejection(`The field "${name}" is ${shown}, which ${problem}. ${remedy}`);
}

/** Runs the decoding of one message, so that what is wrong with it costs no other. */
export function orReject<Result>(decode: () => Result): Result | { readonly reject: string } {
  try {
    return decode();
  } catch (error) {
    if (error instanceof Rejection) return { reject: error.message };
    // The stack overflows on JSON that is nested thousands deep.
    if (error instanceof RangeError) return { reject: "The message nests too deeply to be read. Flatten its values." };
    throw error;
  }
}
