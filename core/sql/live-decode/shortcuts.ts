import type { DataType } from "../../base/schema/data-type.ts";
import { quote } from "./ascii.ts";
import { shortDecimalTaker } from "./decimal.ts";
import type { ValueReader } from "./fields.ts";
import type { Scanner } from "./scanner.ts";
import { takeShortNumber, takeSmallInteger } from "./short-numbers.ts";
import { timestampScalar } from "./timestamp.ts";

/** Tries a type's commonest spelling, with no text made for it, before the general reader, which is several times slower. */
export function withShortcut(type: DataType, name: string, read: ValueReader): ValueReader {
  switch (type.kind) {
    case "int":
      return (scanner) => {
        const value = smallInteger(scanner);
        return value >= 0 ? value : read(scanner);
      };
    case "bigint":
      return (scanner) => {
        const value = smallInteger(scanner);
        return value >= 0 ? BigInt(value) : read(scanner);
      };
    case "float":
      return (scanner) => {
        const value = shortFloat(scanner);
        return Number.isNaN(value) ? read(scanner) : value;
      };
    case "decimal": {
      const take = shortDecimalTaker(type.precision, type.scale, name);
      const unitsByPlaces = Array.from({ length: type.scale + 1 }, (_, places) => 10n ** BigInt(type.scale - places));
      return (scanner) => {
        const digits = take(scanner);
        return Number.isNaN(digits) ? read(scanner) : BigInt(digits) * (unitsByPlaces[scanner.places] as bigint);
      };
    }
    case "timestamp": {
      const { fromString } = timestampScalar(type);
      if (fromString === undefined) return read;
      return (scanner) => {
        if (scanner.peek() !== quote) return read(scanner);
        scanner.takeString();
        return fromString(scanner);
      };
    }
    default:
      return read;
  }
}

function smallInteger(scanner: Scanner): number {
  scanner.peek();
  return takeSmallInteger(scanner);
}

const powersOfTen = Float64Array.from({ length: 16 }, (_, places) => Number(`1e${places}`));

/** A double holds both a short number's digits and its power of ten, so their quotient is the nearest double to it. */
function shortFloat(scanner: Scanner): number {
  scanner.peek();
  return takeShortNumber(scanner) / (powersOfTen[scanner.places] as number);
}
