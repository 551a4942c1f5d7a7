import type { AggregateNode } from "../functions.ts";
import { approxDistinct } from "./approx-distinct.ts";
import { approxQuantile } from "./approx-quantile.ts";
import { count, countDistinct } from "./counts.ts";
import type { Definition } from "./definition.ts";
import { collect, firstOrLast } from "./event-order.ts";
import { minOrMax, nth } from "./extremes.ts";
import { quantile } from "./quantile.ts";
import { stddev } from "./stddev.ts";
import { avg, sum } from "./sums.ts";

export const definitions: { readonly [Fn in AggregateNode["fn"]]: Definition<Fn> } = {
  count,
  countDistinct,
  sum,
  avg,
  min: minOrMax,
  max: minOrMax,
  nthSmallest: nth,
  nthLargest: nth,
  first: firstOrLast,
  last: firstOrLast,
  collect,
  quantile,
  stddev,
  approxDistinct,
  approxQuantile,
};

export function definitionOf<Fn extends AggregateNode["fn"]>({ fn }: { readonly fn: Fn }): Definition<Fn> {
  return definitions[fn];
}
