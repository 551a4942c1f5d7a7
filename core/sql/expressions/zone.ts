import { zoneNamed, zoneNames } from "../../base/time/zone-names.ts";
import { quote } from "../text.ts";
import { needsSql, type OperatorForms } from "./forms.ts";

/**
 * Some text as one of `zoneNames`. The cast to an enum is a look-up in a hash table, and `CAST` fails for any other text.
 * The list is ours and not DuckDB's, which has another release of the zones' database than Node.js has.
 */
export function zoneSql(text: string, cast: "CAST" | "TRY_CAST"): string {
  // Two letters outside ASCII have a lower case within it: the Kelvin sign, and the capital I with a dot.
  const name = `lower(replace(replace(coalesce(${text}, ''), chr(8490), '?'), chr(304), '?'))`;
  return `${cast}(${name} AS ENUM(${[...zoneNames()].map(quote)}))::VARCHAR`;
}

/** One of `zoneNames` as DuckDB's `timezone` takes it: an offset needs "GMT" before it. */
export function duckZoneSql(zone: string): string {
  return `regexp_replace(${zone}, '^[+-]', 'GMT\\0')`;
}

export const zoneOperators = {
  zone: {
    sql: ([text]) => zoneSql(text, "CAST"),
    live:
      ([text]) =>
      (values) => {
        const name = zoneNamed((text.live(values) as string | null) ?? "");
        if (name === undefined) throw needsSql;
        return name;
      },
  },
} satisfies Record<string, OperatorForms>;
