import { originOf, type Schema } from "../../../base/schema/data-type.ts";
import { closeBrace, openBrace } from "../../../sql/live-decode/ascii.ts";
import { takesNull } from "../../../sql/live-decode/readers.ts";
import type { Scanner } from "../../../sql/live-decode/scanner.ts";

/**
 * How a producer writes its messages: the text that stays the same, and the values in between. The layout of `{"a":1,"b":2}`
 * is `{"a":`, a value, `,"b":`, a value, and `}`.
 */
export interface Layout {
  readonly steps: readonly LayoutStep[];
  readonly ending: Buffer;
  /** Whether the text has no escapes, and no value but a null in the place of an object. A scanner would note those. */
  readonly isPlain: boolean;
}

export interface LayoutStep {
  /** The text before the value. */
  readonly lead: Buffer;
  /** Undefined for a value that no column reads. */
  readonly column: WantedColumn | undefined;
}

interface WantedColumn {
  readonly slot: number;
  readonly takesNull: boolean;
}

/** A JSON object, or one of its fields: the columns that read it whole, and its own fields that others read. */
export interface Wanted {
  readonly columns: WantedColumn[];
  readonly fields: Map<string, Wanted>;
}

/** What columns read from a message's value. Undefined if that is nothing, or if any of it would have to be read twice. */
export function wantedBy(columns: Schema): Wanted | undefined {
  const root: Wanted = { columns: [], fields: new Map() };
  for (const [slot, [name, type]] of Object.entries(columns).entries()) {
    const origin = originOf(name, type);
    if (origin.part !== "value") continue;
    let wanted = root;
    for (const step of origin.path) {
      const field = wanted.fields.get(step) ?? { columns: [], fields: new Map() };
      wanted.fields.set(step, field);
      wanted = field;
    }
    wanted.columns.push({ slot, takesNull: takesNull(type) });
  }
  return root.fields.size > 0 && isReadOnce(root) ? root : undefined;
}

function isReadOnce({ columns, fields }: Wanted): boolean {
  return columns.length + Math.min(fields.size, 1) === 1 && [...fields.values()].every(isReadOnce);
}

/**
 * The layout of a message that the live decoder has accepted. Another message with that layout has the same names, so it too
 * repeats none and lacks none, and only its values need checking.
 */
export function learnLayout(scanner: Scanner, root: Wanted): Layout {
  const steps: LayoutStep[] = [];
  let isPlain = true;
  let leadStart = scanner.at;
  const textUntil = (end: number): Buffer => Buffer.from(scanner.bytes.subarray(leadStart, end));
  const visit = (wanted: Wanted | undefined): void => {
    const first = scanner.peek();
    if (wanted === undefined || wanted.fields.size === 0) {
      steps.push({ lead: textUntil(scanner.at), column: wanted?.columns[0] });
      scanner.skipValue();
      leadStart = scanner.at;
    } else if (first === openBrace) {
      for (let more = scanner.enter(closeBrace); more; more = scanner.hasMore(closeBrace)) {
        scanner.takeName();
        isPlain &&= scanner.unescaped === undefined;
        visit(wanted.fields.get(scanner.string()));
      }
    } else if (!scanner.takeNull()) {
      isPlain = false;
      scanner.skipValue();
    }
  };
  visit(root);
  return { steps, ending: textUntil(scanner.end), isPlain };
}
