import type { Value } from "../../base/live/values.ts";
import { typeIn } from "../../base/schema/data-type.ts";
import { castTo } from "./casts.ts";
import { type OperatorForms, unary } from "./forms.ts";

export const structOperators = {
  field: {
    sql: ([struct, name]) => `struct_extract(${struct}, ${name})`,
    live: ([struct, { constant: name }], call) => {
      if (struct.type.kind !== "struct" || typeof name !== "string") return undefined;
      const type = typeIn(struct.type.fields, name);
      const at = Object.keys(struct.type.fields).indexOf(name);
      const live = unary<readonly Value[]>(struct.live, (fields) => fields[at] ?? null);
      // The call has another type than its field if it is an int that has been widened to a bigint.
      return type && live && castTo(call.type, { type, live });
    },
  },
} satisfies Record<string, OperatorForms>;
