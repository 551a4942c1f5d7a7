import { dataViewOf } from "../../base/data-view.ts";
import type { EpochUnit, TimestampOptions } from "../../base/schema/data-type.ts";
import { timestampRange } from "../../base/time/instant.ts";
import { isoMillis } from "./iso-time.ts";
import { isPlainFraction, type Scalar, unknownSpelling } from "./scalars.ts";
import { doubt, reject } from "./verdict.ts";

/** DuckDB reads an epoch as a DECIMAL(29, 9), and would round any more places. */
const epochText = /^(-?[0-9]{1,20})(?:\.([0-9]{1,9}))?$/;
const epochPlaces = 9;

/** How many billionths of each unit make a millisecond. */
const billionthsPerMs: Record<EpochUnit, bigint> = { s: 10n ** 6n, ms: 10n ** 9n, us: 10n ** 12n, ns: 10n ** 15n };
const units = Object.keys(billionthsPerMs) as EpochUnit[];

/** With no `unit`, a number is in whichever one puts it in these years, which are 1973 to 2286. */
const likelyMs = { from: 1e11, to: 1e13 };
const isLikely = (ms: number): boolean => ms >= likelyMs.from && ms < likelyMs.to;

/** Mirrors `decodeTimestamp` in ../decode/decode-timestamp.ts. */
export function timestampScalar({ unit, format, zone }: TimestampOptions): Scalar {
  // A pattern is tried before any other spelling, and only DuckDB can try it.
  if (format) return { fromText: doubt, fromInteger: doubt, fromFraction: doubt };
  const mayBeMs = unit === undefined || unit === "ms";
  function fromText(text: string): number {
    const bytes = Buffer.from(text);
    const ms = isoMillis(dataViewOf(bytes), 0, bytes.length, zone);
    return inRange(Number.isNaN(ms) ? epochMillis(text, unit) : ms);
  }
  return {
    fromText,
    fromString(scanner) {
      const ms = isoMillis(scanner.view, scanner.tokenStart, scanner.tokenEnd, zone);
      return Number.isNaN(ms) ? fromText(scanner.string()) : inRange(ms);
    },
    fromInteger(scanner) {
      const number = scanner.integer();
      return mayBeMs && isLikely(number) ? number : inRange(epochMillis(scanner.integerText(), unit));
    },
    fromFraction: (number) => (isPlainFraction(number) ? inRange(epochMillis(String(number), unit)) : doubt()),
  };
}

function inRange(ms: number): number {
  return ms >= timestampRange.from && ms < timestampRange.to ? ms : reject();
}

function epochMillis(text: string, unit: EpochUnit | undefined): number {
  const [, whole, places = ""] = epochText.exec(text) ?? unknownSpelling(text);
  const billionths = BigInt(whole + places.padEnd(epochPlaces, "0"));
  if (unit !== undefined) return floorDivide(billionths, billionthsPerMs[unit]);
  for (const guess of units) {
    const ms = floorDivide(billionths, billionthsPerMs[guess]);
    if (isLikely(ms)) return ms;
  }
  return reject();
}

/** BigInt's own division rounds towards zero, which would move a time before 1970 forwards. */
function floorDivide(dividend: bigint, divisor: bigint): number {
  return Number((dividend < 0n ? dividend - divisor + 1n : dividend) / divisor);
}
