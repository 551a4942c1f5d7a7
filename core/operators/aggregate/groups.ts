import type { LiveRow, Value } from "../../base/live/values.ts";
import { mapValues } from "../../base/schema/data-type.ts";
import { type ExprNode, plain } from "../../plan/expressions/expr-node.ts";
import type { Accumulator, CarriedPartial, Overflow } from "./definitions/definition.ts";
import { definitionOf } from "./definitions/table.ts";
import { partialNames } from "./partials.ts";
import type { AggregateStep } from "./step.ts";

export type { Overflow };

/** One window and group's accumulators. It is plain data, since it is spilled with `v8.serialize`. */
export interface Group {
  rows: number;
  /** About how much of the heap it takes. */
  bytes: number;
  /** One for each of the step's aggregates. */
  readonly states: readonly unknown[];
}

/** The live form of all of a step's aggregates. */
export interface GroupReducer {
  /** The expressions to compute for each input row. The `args` of `add` are their values, in this order. */
  readonly args: readonly ExprNode[];
  start(): Group;
  /** A sign of -1 retracts a row that was added or absorbed before. That needs `mayRetract`. */
  add(group: Group, args: readonly Value[], row: Pick<LiveRow, "time" | "id">, sign: 1 | -1): void;
  /** The step whose `windowPartials` hold what `absorb` needs. */
  readonly partialsStep: AggregateStep;
  /** SQL over one row of those partials, and the types as which `exactJsonSql` and `valueParser` carry it. */
  readonly partials: readonly CarriedPartial[];
  /** Merges the values of `partials` into a group, which may already have rows. */
  absorb(group: Group, partial: readonly Value[]): void;
  /** One value for each of the step's aggregates. Later changes to the group leave them as they are. */
  results(group: Group): (Value | Overflow)[];
}

/** One aggregate's accumulator, and where its inputs are among those of the whole step. */
interface Member {
  readonly accumulator: Accumulator<unknown>;
  /** Undefined for `count()`, which has no argument. */
  readonly argAt: number | undefined;
  readonly partialsFrom: number;
  readonly partialsTo: number;
}

/** About what a group takes before it has any values: for itself, and for each of its states. */
const groupBytes = 112;
const stateBytes = 160;

export function groupReducer(step: AggregateStep, mayRetract: boolean): GroupReducer {
  const accumulators = mapValues(step.aggregates, (aggregate) => definitionOf(aggregate).live(aggregate, mayRetract));
  const sources = mapValues(accumulators, ({ source }) => source);
  const args: ExprNode[] = [];
  const partials: CarriedPartial[] = [{ sql: "_rows", type: plain("int") }];
  const members = Object.values(accumulators).map((accumulator, at): Member => {
    const { source } = accumulator;
    const argAt = source.arg && args.push(source.arg) - 1;
    const partialsFrom = partials.length;
    partials.push(...accumulator.partials(partialNames(source, at)));
    return { accumulator, argAt, partialsFrom, partialsTo: partials.length };
  });
  const columns = { ...step.columns, ...mapValues(sources, ({ type }) => type) };

  return {
    args,
    partials,
    partialsStep: { ...step, aggregates: sources, columns },

    start: () => ({
      rows: 0,
      bytes: groupBytes + members.length * stateBytes,
      states: members.map(({ accumulator }) => accumulator.start()),
    }),

    add(group, values, row, sign) {
      group.rows += sign;
      for (let at = 0; at < members.length; at++) {
        const { accumulator, argAt } = members[at] as Member;
        const value = argAt === undefined ? true : (values[argAt] as Value);
        if (value !== null) group.bytes += accumulator.add(group.states[at], value, row, sign);
      }
    },

    absorb(group, partial) {
      group.rows += partial[0] as number;
      for (const [at, { accumulator, partialsFrom, partialsTo }] of members.entries()) {
        group.bytes += accumulator.absorb(group.states[at], partial.slice(partialsFrom, partialsTo));
      }
    },

    results: (group) => members.map(({ accumulator }, at) => accumulator.result(group.states[at])),
  };
}
