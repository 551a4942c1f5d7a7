import type { Columns, RowOf } from "../base/schema/column.ts";
import type { Duration } from "../base/time/duration.ts";
import type { Step } from "../operators/step.ts";
import { sourceStep } from "../operators/table/step.ts";
import { type StreamOptions, type StreamSpec, streamSpec } from "../plan/stream-spec.ts";
import { type TableOptions, tableSpec } from "../plan/table-spec.ts";
import { Flow } from "./flow.ts";

/** Typed, timestamped records, wherever they are stored. */
export class Stream<R> extends Flow<R> {
  readonly name: string;
  /** @internal */
  readonly spec: StreamSpec;

  /** @internal */
  constructor(spec: StreamSpec, step = (): Step => sourceStep(spec)) {
    super(step);
    this.name = spec.name;
    this.spec = spec;
  }
}

export function stream<C extends Columns, D extends Duration = Duration>(
  name: string,
  options: StreamOptions<C, D>,
): Stream<RowOf<C>> {
  return new Stream(streamSpec(name, options));
}

/** Rows that are updated and deleted by key. Steps on it work on its current rows, and a join looks it up as of a time. */
export class Table<R> extends Stream<R> {
  readonly isTable = true;
}

export function table<C extends Columns, D extends Duration = Duration>(
  name: string,
  options: TableOptions<C, D>,
): Table<RowOf<C>> {
  return new Table(tableSpec(name, options));
}
