import { type Item, marked } from "./items.ts";

export interface Unnesting {
  readonly as: string;
  readonly position: string;
  readonly keepEmpty: boolean;
}

export function unnest(items: readonly Item[], list: string, { as, position, keepEmpty }: Unnesting): Item[] {
  return items.flatMap((item) => {
    const { [list]: given, ...rest } = item.row;
    const values = Array.isArray(given) ? given : [];
    const rows = values.map((value, index) => ({ ...rest, [as]: value, [position]: index }));
    if (rows.length === 0 && keepEmpty) rows.push({ ...rest, [as]: null, [position]: null });
    return rows.map((row, index) => marked({ ...item, row }, "item", index));
  });
}
