import { isSameValue, type Value } from "../../base/live/values.ts";
import { isScalar } from "../../base/schema/data-type.ts";
import { castTo, intAs } from "./casts.ts";
import { binary, type OperatorForms, unary } from "./forms.ts";

type List = readonly Value[];

export const listOperators = {
  listLength: {
    sql: ([list]) => `len(${list})`,
    live: ([list], { type }) =>
      intAs(
        type,
        unary<List>(list.live, (items) => items.length),
      ),
  },
  /** Null items are passed over. */
  listContains: {
    sql: ([list, value]) => `list_contains(${list}, ${value})`,
    live: ([list, value]) => {
      if (!isScalar(value.type)) return undefined;
      return binary(list.live, value.live, (items, sought) =>
        (items as List).some((item) => isSameValue(item, sought)),
      );
    },
  },
  at: {
    // DuckDB counts from 1 at the front, and from -1 at the back as JavaScript does.
    sql: ([list, index]) => `list_extract(${list}, ${index} + (${index} >= 0)::INTEGER)`,
    live: ([list, index], { type }) => {
      const live = binary(list.live, index.live, (items, at) => (items as List).at(at as number) ?? null);
      // The call has another type than its item if it is an int that has been widened to a bigint.
      return live && list.type.kind === "list" ? castTo(type, { type: list.type.item, live }) : undefined;
    },
  },
} satisfies Record<string, OperatorForms>;
