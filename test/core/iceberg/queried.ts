import type { Continuum } from "continuum-pipeline";

/** Orders rows by their JSON, whatever the order of their columns. */
export function byText(a: object, b: object): number {
  const textOf = (row: object): string => JSON.stringify(Object.entries(row).sort(([x], [y]) => x.localeCompare(y)));
  return textOf(a).localeCompare(textOf(b));
}

/** What `query` gives, as the readers spell it. A column called `note` is JSON, which Iceberg has as text. */
export async function queried(app: Continuum, name: string, options = {}): Promise<object[]> {
  const rows = (await app.query(name, options)).map(({ _status, note, ...row }) => ({
    ...row,
    ...(note !== undefined && { note: note && JSON.stringify(note) }),
  }));
  const asText = (_: string, value: unknown) => (typeof value === "bigint" ? String(value) : value);
  return JSON.parse(JSON.stringify(rows, asText)).sort(byText);
}

/** An Iceberg table's rows with `query`'s columns. A record of a stream has its position in place of an `_id`. */
export function asQueried(name: string, rows: readonly Record<string, unknown>[]): object[] {
  const sortable = (number: unknown): string => String.fromCharCode(96 + String(number).length) + number;
  return rows
    .map(({ _time, _source, _log_partition, _offset, ...row }) => ({
      _id: `${name}#${[_source, _log_partition, _offset].map(sortable).join("")}`,
      ...row,
    }))
    .sort(byText);
}
