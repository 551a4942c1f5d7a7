import { z } from "zod";
import { invalid } from "../../base/errors.ts";
import { calendarUnits } from "../../base/time/calendar.ts";

type Value = string | number | boolean | bigint | Date;

/** What a column must be, or the tests that it must pass. */
export type ViewCondition =
  | Value
  | null
  | ({ readonly [Test in "eq" | "ne" | "gt" | "gte" | "lt" | "lte"]?: Value } & {
      readonly [Test in "contains" | "startsWith" | "endsWith"]?: string;
    } & { readonly in?: readonly Value[]; readonly isNull?: boolean });

export type ViewAggregate =
  | { readonly fn: "count"; readonly column?: string }
  | { readonly fn: (typeof plainAggregates)[number]; readonly column: string }
  | { readonly fn: "nthLargest" | "nthSmallest"; readonly column: string; readonly n: number }
  | { readonly fn: "quantile" | "approxQuantile"; readonly column: string; readonly q: number };

/** What a live view is of. It is data: nothing in it is ever run as SQL or as code. */
export interface ViewRequest {
  /** Several must agree on the columns that the view uses. */
  readonly stream: string | readonly string[];
  /** By column. A record must meet every condition. */
  readonly where?: Readonly<Record<string, ViewCondition>> | undefined;
  /** `stream` stands for the stream's name, unless it is a column. */
  readonly groupBy?: readonly string[] | undefined;
  /** A duration is a tumbling window. With none, a group covers all time. */
  readonly window?:
    | string
    | { readonly width: string; readonly step?: string | undefined }
    | { readonly calendar: (typeof calendarUnits)[number]; readonly zone?: string | undefined }
    | { readonly session: string }
    | undefined;
  /** Records before this event time are left out. */
  readonly from?: string | number | Date | undefined;
  readonly aggregates: Readonly<Record<string, ViewAggregate>>;
}

export const plainAggregates = [
  "sum",
  "min",
  "max",
  "avg",
  "first",
  "last",
  "countDistinct",
  "approxDistinct",
  "stddev",
  "collect",
] as const;
/** The most conditions, grouping columns or aggregates in one view. */
const itemsMax = 32;
const streamsMax = 100;
const inValuesMax = 1000;

const value = z.union([z.string(), z.number(), z.boolean()]);
const text = z.string();
const tests = z
  .strictObject({
    ...{ eq: value, ne: value, gt: value, gte: value, lt: value, lte: value },
    ...{ contains: text, startsWith: text, endsWith: text },
    in: z.array(value).min(1).max(inValuesMax),
    isNull: z.boolean(),
  })
  .partial();
const boundedRecord = <T extends z.ZodType>(of: T, least: number) =>
  z.record(text, of).refine((all) => Object.keys(all).length >= least && Object.keys(all).length <= itemsMax, {
    error: `expected ${least} to ${itemsMax} of them`,
  });

export const viewRequestShape = z.strictObject({
  stream: z.union([text, z.array(text).min(1).max(streamsMax)], {
    error: `expected a name, or 1 to ${streamsMax} names`,
  }),
  where: boundedRecord(
    z.union([value, z.null(), tests], { error: `expected a value, or some of ${Object.keys(tests.shape).join(", ")}` }),
    0,
  ).optional(),
  groupBy: z.array(text).max(itemsMax).optional(),
  window: z
    .union(
      [
        text,
        z.strictObject({ width: text, step: text.optional() }),
        z.strictObject({ calendar: z.enum(calendarUnits), zone: text.optional() }),
        z.strictObject({ session: text }),
      ],
      { error: 'expected a duration such as "1m", { width, step }, { calendar, zone } or { session }' },
    )
    .optional(),
  from: z.union([text, z.number()]).optional(),
  aggregates: boundedRecord(
    z.discriminatedUnion("fn", [
      z.strictObject({ fn: z.literal("count"), column: text.optional() }),
      z.strictObject({ fn: z.enum(plainAggregates), column: text }),
      z.strictObject({ fn: z.enum(["nthLargest", "nthSmallest"]), column: text, n: z.int() }),
      z.strictObject({ fn: z.enum(["quantile", "approxQuantile"]), column: text, q: z.number() }),
    ]),
    1,
  ),
});

/** A request as JSON holds it. */
export type PlainRequest = z.infer<typeof viewRequestShape>;

export function parseViewRequest(request: unknown): PlainRequest {
  const { data, error } = viewRequestShape.safeParse(request);
  if (data) return data;
  const [{ path = [], message = "" } = {}] = error.issues;
  throw invalid(
    `The view${path.length > 0 ? `'s "${path.join(".")}"` : ""} is wrong: ${message}.`,
    `A view has ${Object.keys(viewRequestShape.shape).join(", ")}.`,
  );
}
