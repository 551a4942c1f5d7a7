import type { DataType } from "../../base/schema/data-type.ts";
import { scaleOf } from "../../plan/expressions/widening.ts";
import { convertExactly } from "../convert.ts";
import { castTo, powerOfTen } from "./casts.ts";
import { type LiveExpr, needsSql, type Operand, type OperatorForms, unary } from "./forms.ts";
import { decimalWriter, floatText } from "./number-text.ts";
import { checkedTime, fitsBigint } from "./range-checks.ts";

/** The digits of a whole number are its first group. RE2 and JavaScript read this pattern alike. */
const wholeNumber = /^([+-]?[0-9]+)(?:[.]0+)?$/;
const plainFloat = /^[+-]?\d+(?:\.\d+)?(?:e[+-]?\d{1,3})?$/i;
/** Text with none of these is no float in any of DuckDB's spellings, which include " 1", "1_000" and "-inf". */
const signOfFloat = /\d|inf|nan/i;

export const conversionOperators = {
  /** The result is null where a number would change, or where an int would be too large to read. */
  convert: {
    sql: ([value], { args, type }) => {
      const from = args[0]?.type ?? type;
      if (type.kind === "float") return `TRY_CAST(${value} AS DOUBLE)`;
      if (type.kind === "string") return convertExactly(value, from, type);
      const whole =
        from.kind === "string"
          ? `TRY_CAST(regexp_extract(${value}, '${wholeNumber.source}', 1) AS BIGINT)`
          : convertExactly(value, from, type);
      const safe = Number.MAX_SAFE_INTEGER;
      return type.kind === "int" ? `CASE WHEN ${whole} BETWEEN -${safe} AND ${safe} THEN ${whole} END` : whole;
    },
    live: ([value], { type }) => {
      if (type.kind === "float") return toFloat(value, type);
      if (type.kind === "string") return toText(value);
      if (type.kind === "int") return unary<bigint>(toWhole(value), (whole) => intOrNull(Number(whole)));
      return unary<bigint>(toWhole(value), (whole) => (fitsBigint(whole) ? whole : null));
    },
  },
} satisfies Record<string, OperatorForms>;

function intOrNull(value: number): number | null {
  return Number.isSafeInteger(value) ? value : null;
}

function toFloat(operand: Operand, float: DataType): LiveExpr | undefined {
  if (operand.type.kind !== "string") return castTo(float, operand);
  return unary<string>(operand.live, (text) => {
    if (plainFloat.test(text)) return Number(text);
    if (signOfFloat.test(text)) throw needsSql;
    return null;
  });
}

/** Gives a bigint of any size, or null for a value that isn't a whole number. */
function toWhole({ type, live }: Operand): LiveExpr | undefined {
  if (type.kind === "string") {
    return unary<string>(live, (text) => {
      const digits = wholeNumber.exec(text)?.[1];
      return digits === undefined ? null : BigInt(digits);
    });
  }
  if (type.kind === "int" || type.kind === "float")
    return unary<number>(live, (value) => (Number.isInteger(value) ? BigInt(value) : null));
  const one = powerOfTen(scaleOf(type));
  return unary<bigint>(live, (units) => (units % one === 0n ? units / one : null));
}

function toText({ type, live }: Operand): LiveExpr | undefined {
  switch (type.kind) {
    case "string":
    case "json":
      return live;
    case "int":
    case "bigint":
    case "boolean":
      return unary(live, String);
    case "float":
      return unary(live, floatText);
    case "decimal":
      return unary(live, decimalWriter(type));
    case "timestamp":
      return unary<number>(live, (ms) => new Date(checkedTime(ms)).toISOString());
    case "list":
    case "struct":
      return undefined;
  }
}
