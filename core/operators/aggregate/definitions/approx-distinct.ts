import type { Value } from "../../../base/live/values.ts";
import type { DataType } from "../../../base/schema/data-type.ts";
import { type ExprNode, plain } from "../../../plan/expressions/expr-node.ts";
import { exprSql } from "../../../sql/expr-sql.ts";
import { bind } from "../../../sql/text.ts";
import { bitsOf, exponentBias, fractionBits, powerOfTwo } from "./binary-floats.ts";
import { distinctPartial, emptyTally, type Tally, tally } from "./counts.ts";
import { type Accumulator, carriedList, type Definition, type NodeOf } from "./definition.ts";
import { doubleSql } from "./doubles.ts";
import { bucketOfEntry, carriedHistogram, histogramColumn } from "./histograms.ts";
import { stableHasher, stableHashSql } from "./stable-hash.ts";

// This is Flajolet and Martin's probabilistic counting. A value's hash picks one cell of a table that has 32 levels of
// 8,192 cells, where each level is half as likely as the one above. The sketch is the set of the cells that were picked,
// and the estimate depends only on how many those are. Its standard error is ln(2) / sqrt(8192), or 0.77%.
//
// HyperLogLog keeps only the rarest cell of each column. Keeping them all lets DuckDB make a sketch with a plain DISTINCT,
// and lets a row be retracted by counting the rows in each cell.

const widthBits = 13;
const width = 2 ** widthBits;
const levels = 32;

export const approxDistinct: Definition<"approxDistinct"> = {
  sql(aggregate) {
    const cell = cellSql(aggregate.arg);
    if (!aggregate.countsRows) return distinctPartial(aggregate, cell, estimateSql);
    const cellsOf = (entries: string): string => `list_transform(${entries}, lambda _e: ${bucketOfEntry("_e")})`;
    return {
      columns: [histogramColumn(cell)],
      finish: ([entries = ""]) => estimateSql(`coalesce(list_unique(${cellsOf(entries)}), 0)`),
    };
  },

  live: (aggregate, mayRetract) => (mayRetract ? countedCells(aggregate) : pickedCells(aggregate)),
};

// The hash becomes a whole number from 2^13 to just under 2^45. As a double, that has its level in its exponent, and its
// column in the first 13 bits of its fraction. The cell is those bits, counted from the lowest level's first.

const hashRange = BigInt(width * 2 ** levels - width);
const droppedBits = BigInt(fractionBits - widthBits);
const firstCell = (exponentBias + widthBits) * width;

export function cellSql(arg: ExprNode): string {
  const number = `${stableHashSql(exprSql(arg), arg.type)} % ${hashRange}::UBIGINT + ${width}`;
  return `(((${number})::DOUBLE::BIT::BIGINT >> ${droppedBits}) - ${firstCell})::INTEGER`;
}

function cellPicker(type: DataType): (value: Value) => number {
  const hash = stableHasher(type);
  return (value) => Number(bitsOf(Number(hash(value) % hashRange) + width) >> droppedBits) - firstCell;
}

// The estimate is the number of values that would be expected to pick so many cells. Up to five levels' worth of cells
// it is this polynomial in that share, times the cells, to within 0.05%. From four on, each further level's worth doubles
// it. Adding and multiplying round alike everywhere, which `exp` and `pow` do not.

const coefficients = [0.000245886, 0.00183791, 0.00399309, 0.0331938, 1 / 6, 1];
const doublingFrom = 4;

export function estimateSql(cells: string): string {
  const doublings = `greatest(_cells // ${width} - ${doublingFrom}, 0)`;
  const rest = `(_cells - ${doublings} * ${width})::DOUBLE`;
  const perCell = coefficients.map(doubleSql).reduce((sum, next) => `(${sum} * (${rest} / ${width}) + ${next})`);
  return bind("_cells", cells, `floor(${rest} * ${perCell} * (1::BIGINT << ${doublings}) + 0.5)::BIGINT`);
}

export function estimate(cells: number): number {
  const doublings = Math.max(Math.floor(cells / width) - doublingFrom, 0);
  const rest = cells - doublings * width;
  const perCell = coefficients.reduce((sum, next) => sum * (rest / width) + next);
  return Math.floor(rest * perCell * powerOfTwo(doublings) + 0.5);
}

interface PickedCells {
  /** A set while they are few, and then a bit for every cell of the table. */
  cells: Set<number> | Uint8Array;
  count: number;
}

const bitmapBytes = (width * levels) / 8;
/** What a set spends on a cell, with its room to grow. */
const setCellBytes = 32;

function pickedCells(aggregate: NodeOf<"approxDistinct">): Accumulator<PickedCells> {
  const cellOf = cellPicker(aggregate.arg.type);
  return {
    source: aggregate,
    partials: ([cells = ""]) => [carriedList(cells, plain("int"))],
    start: () => ({ cells: new Set(), count: 0 }),
    add: (state, value) => pick(state, cellOf(value)),
    absorb: (state, [cells]) => (cells as number[]).reduce((bytes, cell) => bytes + pick(state, cell), 0),
    result: (state) => estimate(state.count),
  };
}

/** Returns the bytes that it grew by. The set gives way to the bitmap when they are of one size. */
function pick(state: PickedCells, cell: number): number {
  const { cells } = state;
  if (cells instanceof Uint8Array) {
    if (setBit(cells, cell)) state.count++;
    return 0;
  }
  if (cells.has(cell)) return 0;
  state.count = cells.add(cell).size;
  if (state.count * setCellBytes >= bitmapBytes) {
    state.cells = new Uint8Array(bitmapBytes);
    for (const each of cells) setBit(state.cells, each);
  }
  return setCellBytes;
}

/** Says whether the bit was clear. */
function setBit(bitmap: Uint8Array, at: number): boolean {
  const before = bitmap[at >> 3] as number;
  bitmap[at >> 3] = before | (1 << (at & 7));
  return bitmap[at >> 3] !== before;
}

/** A cell stays picked until the last of its rows is retracted. */
function countedCells(aggregate: NodeOf<"approxDistinct">): Accumulator<Tally> {
  const cellOf = cellPicker(aggregate.arg.type);
  return {
    source: { ...aggregate, countsRows: true },
    partials: ([entries = ""]) => carriedHistogram(entries),
    start: emptyTally,
    add: (state, value, _row, sign) => tally(state, cellOf(value), sign),
    absorb: (state, [cells, counts]) =>
      (cells as number[]).reduce((bytes, cell, at) => bytes + tally(state, cell, (counts as number[])[at] ?? 0), 0),
    result: (state) => estimate(state.distinct),
  };
}
