import { limits } from "../../base/limits.ts";
import type { LiveRow, SignedRow, Value } from "../../base/live/values.ts";
import { canFail } from "../../plan/expressions/fallible.ts";
import { changeMarks } from "../../sql/changes.ts";
import { type LiveExpr, liveExpr, needsSql } from "../../sql/expr-live.ts";
import { checkPushSize, NeedsBulk, type Push } from "../common/live/live-operator.ts";
import { type SqlDetour, throughSql } from "../common/live/through-sql.ts";
import { whereRows } from "../where/evaluator.ts";
import type { WhereStep } from "../where/step.ts";
import { type Conditional, conditionStepOf } from "./condition.ts";

/** The live form of a join's `where`. */
export class LiveCondition {
  /** If so, each pair that comes or goes must be tested, since it may be a reject. */
  readonly canFail: boolean;
  readonly #step: Conditional;
  readonly #where: WhereStep;
  readonly #live: LiveExpr | undefined;

  constructor(step: Conditional) {
    this.canFail = canFail(step.where.condition);
    this.#step = step;
    this.#where = conditionStepOf(step);
    this.#live = liveExpr(step.where.condition, this.#where.columns);
  }

  /** Whether a pair passes, or undefined if only DuckDB can say. */
  test(pair: readonly Value[]): boolean | undefined {
    try {
      return this.#live && this.#live(pair) === true;
    } catch (error) {
      if (error !== needsSql) throw error;
      return undefined;
    }
  }

  /** Tests some pairs that come or go, and gives a way to ask whether one of them passed. */
  async judge(pairs: readonly SignedRow[], push: Push): Promise<(pair: SignedRow) => boolean> {
    const verdicts = new Map(pairs.map((pair) => [pair, this.test(pair.values)]));
    const doubtful = pairs.filter((pair) => verdicts.get(pair) === undefined);
    const passed = await this.passingInSql(doubtful, push, true);
    return (pair) => verdicts.get(pair) ?? passed.has(signedId(pair));
  }

  /** The `signedId`s of the pairs that pass. A pair that is not a change has had its reject noted before, if it is one. */
  async passingInSql(pairs: readonly SignedRow[], push: Push, areChanges: boolean): Promise<Set<string>> {
    if (pairs.length === 0) return new Set();
    const transform: SqlDetour["transform"] = (checking, rows) =>
      whereRows(areChanges ? checking : { ...checking, rejects: undefined }, this.#where, rows, changeMarks);
    const detour = { step: this.#step, input: this.#where.columns, output: {}, transform };
    return new Set((await throughSql(detour, pairs, push)).map(signedId));
  }
}

function signedId({ sign, id }: SignedRow): string {
  return `${sign} ${id}`;
}

/** 1 for a pair that a push adds, -1 for one that it retracts, and 0 for one that it leaves as it was. */
export type PairSign = 1 | 0 | -1;

/** A test costs far less than a row does, so a push may make more of them. */
const testsMax = 10 * limits.livePushRowsMax;

/**
 * The verdicts of one push through a join. A pair that only DuckDB can judge is taken not to pass for now, and noted. The
 * caller then has those judged together, with `resolveDoubts`, and does its work again.
 */
export class Verdicts {
  readonly #condition: LiveCondition;
  readonly #judged = new Map<string, boolean>();
  readonly #doubts = { changed: new Map<string, SignedRow>(), unchanged: new Map<string, SignedRow>() };
  #tests = 0;

  constructor(condition: LiveCondition) {
    this.#condition = condition;
  }

  passes(left: LiveRow, right: LiveRow, sign: PairSign): boolean {
    if (++this.#tests > testsMax) throw new NeedsBulk(`one push tests over ${testsMax} pairs`, false);
    const values = [...left.values, right.values];
    const verdict = this.#condition.test(values);
    if (verdict !== undefined) return verdict;
    const pair: SignedRow = { values, time: left.time, id: `${left.id}&${right.id}`, sign: sign || 1 };
    const judged = this.#judged.get(signedId(pair));
    if (judged !== undefined) return judged;
    const doubts = sign === 0 ? this.#doubts.unchanged : this.#doubts.changed;
    checkPushSize(doubts.set(signedId(pair), pair).size);
    return false;
  }

  /** Says whether there were any. */
  async resolveDoubts(push: Push): Promise<boolean> {
    const { changed, unchanged } = this.#doubts;
    if (changed.size + unchanged.size === 0) return false;
    for (const doubts of [changed, unchanged]) {
      const passed = await this.#condition.passingInSql([...doubts.values()], push, doubts === changed);
      for (const id of doubts.keys()) this.#judged.set(id, passed.has(id));
      doubts.clear();
    }
    this.#tests = 0;
    return true;
  }
}
