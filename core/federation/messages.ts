import { z } from "zod";
import { limits } from "../base/limits.ts";
import type { DataType } from "../base/schema/data-type.ts";
import { calendarUnits, isZone } from "../base/time/calendar.ts";
import { foreverMs } from "../base/time/duration.ts";
import { allTime } from "../base/time/ranges.ts";
import type { AggregateNode } from "../operators/aggregate/functions.ts";
import { type ExprNode, operators } from "../plan/expressions/expr-node.ts";

// What sites say to each other. Whatever arrives is checked against these, and no part of it is ever taken as SQL.
// The fields' names go over the wire, so they stay even where the code has another word: `parts` are partial
// aggregates.

const { string: text, int, literal, array, object } = z;
const time = int().min(allTime.from).max(allTime.to);
export const rangesMax = 256;
const ranges = array(object({ from: time, to: time })).max(rangesMax);
const duration = (least: number) => int().min(least).max(limits.durationMsMax);
const bound = int().min(-limits.durationMsMax).max(foreverMs);

const nullable = z.boolean();
const dataType: z.ZodType<DataType> = z.lazy(() =>
  z.discriminatedUnion("kind", [
    object({ kind: z.enum(["string", "int", "bigint", "float", "boolean", "json", "timestamp"]), nullable }),
    object({ kind: literal("decimal"), precision: int().min(1).max(38), scale: int().min(0).max(38), nullable }),
    object({ kind: literal("struct"), fields: z.record(text(), dataType), nullable }),
    object({ kind: literal("list"), item: dataType, nullable }),
  ]),
);
const columns = z.record(text(), dataType);

const expr: z.ZodType<ExprNode> = z.lazy(() =>
  z.discriminatedUnion("kind", [
    object({ kind: literal("column"), name: text(), type: dataType }),
    object({ kind: literal("literal"), text: text().nullable(), type: dataType }),
    object({ kind: literal("call"), operator: z.enum(operators), args: array(expr).min(1), type: dataType }),
  ]),
);

const aggregate: z.ZodType<AggregateNode> = z.discriminatedUnion("fn", [
  object({ fn: literal("count"), arg: expr.optional(), type: dataType }),
  object({
    fn: z.enum(["sum", "min", "max", "avg", "first", "last", "countDistinct", "approxDistinct", "stddev", "collect"]),
    arg: expr,
    type: dataType,
  }),
  object({
    fn: z.enum(["nthLargest", "nthSmallest"]),
    arg: expr,
    rank: int().min(1).max(limits.rankMax),
    type: dataType,
  }),
  object({ fn: z.enum(["quantile", "approxQuantile"]), arg: expr, share: z.number().min(0).max(1), type: dataType }),
]);

const window = z.discriminatedUnion("kind", [
  object({ kind: literal("fixed"), widthMs: duration(1), stepMs: duration(1) }).refine(
    ({ widthMs, stepMs }) => widthMs / stepMs <= limits.windowsPerRecordMax,
  ),
  object({ kind: literal("calendar"), unit: z.enum(calendarUnits), zone: text().refine(isZone) }),
  object({ kind: literal("all") }),
]);

const chain = array(z.union([object({ where: expr }), object({ select: z.record(text(), expr) })])).max(64);

/** An export's rows at some times, through some steps. `as` begins each row's id. */
const selection = object({ as: text().max(256), columns, times: ranges, steps: chain });
const rowsQuestion = selection.extend({ kind: literal("rows") });

export const questionShape = z.discriminatedUnion("kind", [
  object({ kind: literal("describe"), times: ranges }),
  rowsQuestion.extend({
    /** The other side is fetched from its site, with a ticket that the asker got there. */
    join: object({
      other: object({ site: text(), name: text(), question: rowsQuestion, ticket: text() }),
      ownSide: z.enum(["left", "right"]),
      name: text(),
      on: array(z.tuple([text(), text()])).min(1),
      beforeMs: bound,
      afterMs: bound,
      type: z.enum(["inner", "left", "semi", "anti"]),
      pick: z.enum(["all", "first", "latest"]),
      steps: chain,
    }).optional(),
    /** Asks for partial aggregates in place of the rows. */
    parts: object({ window, keys: array(text()), aggregates: z.record(text(), aggregate) }).optional(),
  }),
  object({ kind: literal("ticket"), question: rowsQuestion }),
  object({ kind: literal("offsets") }),
  object({
    kind: literal("records"),
    columns,
    id: text(),
    partition: int().min(0),
    from: int().min(0),
    to: int().min(0),
  }),
  /** For a mirror, which has heard of this many of a job's changes. */
  object({ kind: literal("changes"), after: int().min(0) }),
  object({ kind: literal("copy"), after: int().min(0), columns, times: ranges }),
]);

const sites = array(text().max(limits.nameLengthMax)).max(2 * limits.hopsMax);
export const requestShape = object({
  site: text().max(limits.nameLengthMax).optional(),
  question: questionShape,
  ticket: text().optional(),
  /** The sites that the request has come through. */
  via: sites.default([]),
  /** The sites that it is to go on through, if those are known. */
  route: sites.optional(),
  /** How long its sender will wait. */
  budgetMs: z.number().min(0).optional(),
});

const statusRanges = object({
  gap: ranges,
  partial: ranges,
  stale: ranges,
  outdated: ranges,
  provisional: ranges,
  extent: ranges,
});
const described = { columns, time: text().nullable(), kind: z.enum(["stream", "results"]) };

/** When a job's rows have changed since the number that was asked about, and how far its changes now go. */
const changes = object({
  cursor: object({ series: text(), mapping: text(), count: int().min(0) }),
  times: ranges,
  byRecords: ranges,
  keptFrom: time,
});

export const answerShapes = {
  describe: object({ ...described, rows: z.number().min(0), coversAllTime: z.boolean().optional() }),
  /** `statuses` are by each export's `as`. */
  rows: object({ rows: int(), statuses: z.record(text(), statusRanges), fetchedBytes: int() }),
  ticket: object({ ticket: text() }),
  offsets: object({
    ...described,
    id: text(),
    frontier: time,
    unread: ranges,
    partitions: array(object({ partition: int(), start: int(), stable: int(), end: int() })),
    holes: array(
      object({
        partition: int(),
        from: int(),
        to: int(),
        times: object({ from: time, to: time }),
        accepted: z.boolean(),
      }),
    ),
  }),
  records: object({ rows: int(), next: int(), gone: z.boolean() }),
  changes: object({ ...described, coversAllTime: z.boolean(), changes, statuses: statusRanges, newest: time }),
  /** The rows are all that the export has at the times that were `sent`, as of the cursor in `changes`. */
  copy: object({ rows: int(), changes, sent: ranges }),
};

export type Question = z.infer<typeof questionShape>;
export type QuestionOf<Kind extends Question["kind"]> = Extract<Question, { kind: Kind }>;
export type AnswerOf<Kind extends Question["kind"]> = z.infer<(typeof answerShapes)[Kind]>;
export type Changes = z.infer<typeof changes>;
export type Chain = z.infer<typeof chain>;
export type StatusRanges = z.infer<typeof statusRanges>;
export type SiteRequest = z.infer<typeof requestShape> & { readonly name: string };

/** Whether the answer has a body of rows, and so may take long. */
export function asksForRows({ kind }: Question): boolean {
  return kind === "rows" || kind === "records" || kind === "copy";
}

export interface SiteReply<Answer = unknown> {
  /** The sites after the asker that the request went through. The last one answered. */
  readonly path: readonly string[];
  readonly answer: Answer;
  /** Rows, as an Arrow stream. */
  readonly body?: AsyncIterable<Uint8Array> | undefined;
}
