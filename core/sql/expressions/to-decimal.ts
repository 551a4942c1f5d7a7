import type { DataType } from "../../base/schema/data-type.ts";
import { scaleOf } from "../../plan/expressions/widening.ts";
import { bind } from "../text.ts";
import { castSql, castTo, powerOfTen } from "./casts.ts";
import { roundedQuotient } from "./exact-division.ts";
import { needsSql, type OperatorForms, unary } from "./forms.ts";

/** Its groups are the sign, the digits on each side of the point, and the exponent. RE2 and JavaScript read it alike. */
const numberText = /^([+-]?)([0-9]*)[.]?([0-9]*)(?:[eE]([+-]?[0-9]{1,3}))?$/;
const hasDigits = /^[+-]?[.]?[0-9]/;
/** BigInt is slow to read very many digits, and so is a pattern that backtracks. */
const textLengthMax = 100;

export const decimalOperators = {
  /** Rounds with a half going away from zero, and fails if the result doesn't fit. Text that is no number gives null. */
  toDecimal: {
    sql: ([value], { args, type }) => {
      const from = args[0]?.type.kind;
      if (from === "string") return bind("_number", value, fromTextSql(type, "NULL"));
      // A float is taken by its shortest digits, so that 1.005 rounds up. Casting the text of NaN or infinity fails.
      if (from === "float") return bind("_number", `to_json(${value})::VARCHAR`, fromTextSql(type, "_number"));
      return castSql(type, value);
    },
    live: ([value], { type }) => {
      if (type.kind !== "decimal") return undefined;
      const limit = powerOfTen(type.precision);
      const rescaled = (units: bigint, scale: number): bigint => {
        const shift = type.scale - scale;
        const result = shift >= 0 ? units * powerOfTen(shift) : roundedQuotient(units, powerOfTen(-shift));
        if (result >= limit || result <= -limit) throw needsSql;
        return result;
      };
      if (value.type.kind === "string") return unary<string>(value.live, (text) => fromText(text, rescaled));
      if (value.type.kind !== "float")
        return unary<number | bigint>(value.live, (units) => rescaled(BigInt(units), scaleOf(value.type)));
      return unary<number>(value.live, (float) => {
        if (!Number.isFinite(float)) throw needsSql;
        return fromText(String(float), rescaled);
      });
    },
  },
  widen: {
    sql: ([value], { type }) => castSql(type, value),
    live: ([value], { type }) => castTo(type, value),
  },
} satisfies Record<string, OperatorForms>;

function fromText(text: string, rescaled: (units: bigint, scale: number) => bigint): bigint | null {
  if (!hasDigits.test(text)) return null;
  if (text.length > textLengthMax) throw needsSql;
  const [, sign, whole = "", fraction = "", exponent = "0"] = numberText.exec(text) ?? [];
  return sign === undefined ? null : rescaled(BigInt(sign + whole + fraction), fraction.length - Number(exponent));
}

/** `fromText` in SQL, for the text in `_number`. DuckDB's cast mistakes some exponents, so we move the point ourselves. */
function fromTextSql(type: DataType, otherwise: string): string {
  const parts = `regexp_extract(_number, '${numberText.source}', ['sign', 'whole', 'fraction', 'exponent'])`;
  const digits = "(_parts.whole || _parts.fraction)";
  const point = "(strlen(_parts.whole) + coalesce(TRY_CAST(_parts.exponent AS BIGINT), 0))";
  const moved = `_parts.sign || CASE WHEN ${point} <= 0 THEN '0.' || repeat('0', -${point}) || ${digits}
    ELSE rpad(${digits}, ${point}::INTEGER, '0') || '.' || substring(${digits}, ${point} + 1) || '0' END`;
  const plain = `CASE WHEN regexp_full_match(_number, '-?[0-9]+([.][0-9]+)?') THEN _number
    WHEN regexp_matches(_number, '${hasDigits.source}') AND regexp_matches(_number, '${numberText.source}')
    THEN ${bind("_parts", parts, moved)} ELSE ${otherwise} END`;
  return castSql(type, plain);
}
