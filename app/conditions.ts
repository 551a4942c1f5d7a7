import { invalid } from "../core/base/errors.ts";
import { mapValues } from "../core/base/schema/data-type.ts";
import type { Where } from "../core/serving/reports/row-filter.ts";

/** Each column's values, from texts of the form COLUMN=VALUE. A value may have an equals sign in it. */
export function conditionsOf(given: readonly string[], option: "--where" | "where"): Record<string, string[]> {
  const values = new Map<string, string[]>();
  for (const condition of given) {
    const [, column, value] = /^([^=]+)=(.*)$/s.exec(condition) ?? [];
    if (column === undefined || value === undefined) {
      const example = option === "where" ? "where=customer=4711" : "--where customer=4711";
      throw invalid(`${option} has "${condition}", which is not COLUMN=VALUE.`, `Write it as in ${example}.`);
    }
    values.set(column, [...(values.get(column) ?? []), value]);
  }
  return Object.fromEntries(values);
}

/** The same for a query, where `null` is a null. So that any text can still be asked for, `\null` is that word. */
export function whereOf(given: readonly string[], option: "--where" | "where"): Where {
  const read = (text: string): string | null => (text === "null" ? null : text.replace(/^\\(\\*null)$/, "$1"));
  return mapValues(conditionsOf(given, option), (texts) => texts.map(read));
}
