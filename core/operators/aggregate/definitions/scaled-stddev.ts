import { bind, type Relation } from "../../../sql/text.ts";
import { exponentBias, exponentOf, fractionBits, powerOfTwo } from "./binary-floats.ts";
import { hugeintToDouble } from "./doubles.ts";

// The standard deviation of a large group, from sums of integers, which are exact and so the same in any order.
//
// 1. Each value is multiplied by a power of two, the scale, that gives the largest 61 bits. Its fraction is dropped.
// 2. The mean of those integers is their sum divided by their count, which leaves a remainder.
// 3. The squares of their distances from that mean are summed, as a high and a low part.
// 4. Only then is anything a double. The variance is (squares - remainder² / count) / (count - 1).
//
// If any value is NaN or infinite, the result is NaN, as it is by Welford's method.

/** The largest value's leading bit goes here, so that the distance between any two values fits in `distanceBits`. */
const leadingBit = 60;
const distanceBits = 62;
const halfBits = distanceBits / 2;
const lowPartLimit = 1n << BigInt(distanceBits);

/** Smaller values share this one's scale, since theirs would be too large for a double. */
const magnitudeMin = powerOfTwo(leadingBit - exponentBias);

/** The scale for finite values that are at most `magnitude` from zero. */
export function scaleFor(magnitude: number): number {
  return powerOfTwo(leadingBit - exponentOf(Math.max(magnitude, magnitudeMin)));
}

/** It is null for NaN and infinity, whose exponent is all ones. The exponent is read as bits, since `log2` rounds. */
function scaleSql(least: string, greatest: string): string {
  const biased = `greatest(abs(${least}), abs(${greatest}), '${magnitudeMin}'::DOUBLE)::BIT::BIGINT >> ${fractionBits}`;
  return bind("_biased", biased, `pow(2, ${leadingBit + exponentBias} - nullif(_biased, ${2 * exponentBias + 1}))`);
}

/** The sum of the values at one scale, and of their squares. */
export interface ScaledSums {
  readonly scale: number;
  sum: bigint;
  squares: bigint;
}

export function addScaled(sums: ScaledSums, value: number, sign: 1 | -1): void {
  const scaled = Math.trunc(value * sums.scale);
  // While the group has such a value, these sums aren't read. It is left out both when it comes and when it goes.
  if (!Number.isFinite(scaled)) return;
  const integer = BigInt(scaled);
  const signed = sign > 0 ? integer : -integer;
  sums.sum += signed;
  sums.squares += signed * integer;
}

function scaledSql(value: string): string {
  return `trunc(${value} * _scale)::BIGINT`;
}

export function scaledStddev({ scale, sum, squares }: ScaledSums, count: number): number {
  const mean = sum / BigInt(count);
  const remainder = sum % BigInt(count);
  const aboutMean = squares - mean * (sum + remainder);
  const high = hugeintToDouble(aboutMean >> BigInt(distanceBits));
  const low = Number(BigInt.asUintN(distanceBits, aboutMean));
  const correction = (Number(remainder) * Number(remainder)) / count;
  return Math.sqrt((high * Number(lowPartLimit) + low - correction) / (count - 1)) / scale;
}

/**
 * The high and low parts of the sum of squares, as a list. `sumOf` gives SQL for a term's sum over each `_distance`
 * from the mean. A distance is squared by halves, since each product then fits a BIGINT, which is quick to sum.
 */
function squaresSql(sumOf: (term: string) => string): string {
  const upper = `(_distance >> ${halfBits})`;
  const lower = `(_distance & ${2 ** halfBits - 1})`;
  const lows = `${sumOf(`${upper} * ${lower}`)} * ${2 ** (halfBits + 1)} + ${sumOf(`${lower} * ${lower}`)}`;
  return `[${sumOf(`${upper} * ${upper}`)}, ${lows}]`;
}

/** `scaledStddev` as SQL, over `_scale`, `_sum` and `_squares`. The low part first carries into the high one. */
function scaledStddevSql(count: string): string {
  const high = `(_squares[1] + (_squares[2] >> ${distanceBits}))::DOUBLE`;
  const low = `(_squares[2] & ${lowPartLimit - 1n})::DOUBLE`;
  const remainder = `(_sum % ${count})::DOUBLE`;
  const variance = `(${high} * ${lowPartLimit}::DOUBLE + ${low} - ${remainder} * ${remainder} / ${count}) / (${count} - 1)`;
  return `coalesce(sqrt(${variance}) / _scale, 'NaN'::DOUBLE)`;
}

/** SQL for the standard deviation of a list of doubles. */
export function scaledStddevOfListSql(values: string): string {
  const each = (term: string): string => `list_transform(${values}, lambda _x: ${term})`;
  const count = `len(${values})`;
  const scale = scaleSql(`list_min(${values})`, `list_max(${values})`);
  const sum = `list_sum(${each(scaledSql("_x"))})`;
  const distances = bind("_mean", `(_sum // ${count})::BIGINT`, each(`${scaledSql("_x")} - _mean`));
  const sumOverDistances = (term: string): string => `list_sum(list_transform(_distances, lambda _distance: ${term}))`;
  const squares = bind("_distances", distances, squaresSql(sumOverDistances));
  return bind("_scale", scale, bind("_sum", sum, bind("_squares", squares, scaledStddevSql(count))));
}

/** A `_result` for each `_id` in a table of doubles called `_value`. No group's values are ever in one list. */
export function scaledStddevOfRowsSql(values: Relation): Relation {
  const scaled = scaledSql("_value");
  const scales = `(SELECT _id, ${scaleSql("min(_value)", "max(_value)")} AS _scale FROM ${values} GROUP BY _id)`;
  const sums = `(SELECT _id, _scale, sum(${scaled}) AS _sum, count(*) AS _count, (_sum // _count)::BIGINT AS _mean
    FROM ${values} JOIN ${scales} USING (_id) GROUP BY _id, _scale)`;
  const distances = `(SELECT *, ${scaled} - _mean AS _distance FROM ${values} JOIN ${sums} USING (_id))`;
  const squares = `(SELECT _id, _scale, _sum, _count, ${squaresSql((term) => `sum(${term})`)} AS _squares
    FROM ${distances} GROUP BY _id, _scale, _sum, _count)`;
  return `(SELECT _id, ${scaledStddevSql("_count")} AS _result FROM ${squares})`;
}
