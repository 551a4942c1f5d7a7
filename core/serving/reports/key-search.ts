import type { KeyTest } from "../../catalog/stream/key-bounds.ts";
import { keyTestOf } from "../../operators/common/analysis/key-tests.ts";
import type { JoinStep } from "../../operators/join/step.ts";
import type { LookupStep } from "../../operators/lookup/step.ts";
import type { Step } from "../../operators/step.ts";
import { columnNode, columnOf } from "../../plan/expressions/row-ref.ts";
import { ident } from "../../sql/text.ts";
import { keyValues, literalOf } from "./key-values.ts";

/** How a report narrows either side of a join to one key. Each method takes that side's key columns. */
export interface KeySearch {
  /** A condition on the rows. */
  filter(keys: readonly string[]): string;
  /** What lets a scan skip the files that can't have the key. */
  tests(step: Step, keys: readonly string[]): KeyTest[];
}

export const anyKey: KeySearch = { filter: () => "true", tests: () => [] };

/** `key` is what the user gave: a value for each of the join's left key columns. */
export function searchFor({ left, leftKeys }: JoinStep | LookupStep, key: unknown): KeySearch {
  const values = keyValues(left.columns, leftKeys, key);
  const literals = leftKeys.map((name, at) => literalOf([key].flat()[at], columnOf(left.columns, name), name));
  return {
    filter: (keys) => keys.map((name, at) => `${ident(name)} = ${values[at]}`).join(" AND "),
    tests: ({ columns }, keys) =>
      keys.flatMap((name, at) => keyTestOf(columnNode(columns, name), literals.slice(at, at + 1))),
  };
}
