import type { Value } from "../../base/live/values.ts";
import type { DataType } from "../../base/schema/data-type.ts";
import { decodeValue } from "../decode/decode-value.ts";
import { readJsonText } from "../live-decode/json-text.ts";
import { valueReader } from "../live-decode/readers.ts";
import { checkRounding } from "../live-decode/rounding.ts";
import { Scanner } from "../live-decode/scanner.ts";
import { Verdict } from "../live-decode/verdict.ts";
import { bind } from "../text.ts";
import { castTo } from "./casts.ts";
import { type Args, type Call, type LiveExpr, needsSql, type Operand, type OperatorForms, unary } from "./forms.ts";

// JSON is given a type by the code that reads a stream's columns, so the two accept the same values.

const textOfJson = "json_extract_string(_json, '$')";

export const jsonValueOperators = {
  as: {
    sql: ([json], call) => {
      // The cast fails. DuckDB's `try`, which finds the rows to reject, can't have `error` inside it.
      const checked = `CASE WHEN _typed IS NOT NULL THEN _typed WHEN ${textOfJson} IS NULL THEN NULL
        WHEN CAST('The JSON has another type: ' || _json AS BOOLEAN) THEN _typed END`;
      return bind("_json", json, bind("_typed", typedSql(call), checked));
    },
    live: (args, call) => liveTyped(args, call, undefined),
  },
  asOrNull: {
    sql: ([json], call) => bind("_json", json, typedSql(call)),
    live: (args, call) => liveTyped(args, call, null),
  },
  unquote: {
    sql: ([json]) => `json_extract_string(${json}, '$')`,
    live: ([json]) => unary<string>(json.live, (text) => scanJson(text, readUnquoted)),
  },
} satisfies Record<string, OperatorForms>;

/**
 * Reads JSON's text, or leaves the row to DuckDB if `read` has doubts. If `read` refuses the value, this gives
 * `whenRefused`, and without that it leaves the row to DuckDB too.
 */
export function scanJson(text: string, read: (scanner: Scanner) => Value, whenRefused?: null): Value {
  try {
    return read(new Scanner(Buffer.from(text)));
  } catch (thrown) {
    if (!(thrown instanceof Verdict)) throw thrown;
    if (thrown.outcome === "rejected" && whenRefused !== undefined) return whenRefused;
    throw needsSql;
  }
}

function wantedType({ args, type }: Call): DataType {
  return args[1]?.type ?? type;
}

/** The value in `_json` as the wanted type, or null. It is searched for rounded numbers as a field with an empty name. */
function typedSql(call: Call): string {
  const sent = { message: `('"":' || _json)`, name: "" };
  return decodeValue(wantedType(call), { text: textOfJson, json: "_json", sent });
}

function liveTyped([json]: Args<Operand>, call: Call, whenRefused: null | undefined): LiveExpr | undefined {
  const type = wantedType(call);
  // Only DuckDB can try a time's pattern, and it would be asked for every row.
  if (type.kind === "timestamp" && type.format) return undefined;
  const readValue = valueReader(type, "");
  const read = (scanner: Scanner): Value => {
    const value = readValue(scanner);
    checkRounding(scanner);
    return value;
  };
  const live = unary<string>(json.live, (text) => scanJson(text, read, whenRefused));
  return live && castTo(call.type, { type, live });
}

function readUnquoted(scanner: Scanner): string | null {
  if (scanner.takeNull()) return null;
  const text = readJsonText(scanner);
  // The string is still the scanner's last token.
  return text.startsWith('"') ? scanner.string() : text;
}
