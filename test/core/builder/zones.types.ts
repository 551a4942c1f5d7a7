import { calendar, count, type Flow, sql, stream, t, table, tumbling, type Window, when } from "continuum-pipeline";

// The compiler is the test: each line compiles, or fails where it says that it will.

const charges = stream("charges", {
  columns: {
    customer: t.string(),
    zone: t.string(),
    home: t.string().nullable(),
    cents: t.int(),
    rate: t.decimal(10, 2),
    extra: t.json(),
    at: t.timestamp(),
  },
  time: "at",
});
const customers = table("customers", {
  columns: { id: t.string(), zone: t.string(), at: t.timestamp() },
  key: "id",
  time: "at",
});

export const monthly: Flow<{ windowStart: Date; windowEnd: Date; customer: string; charges: number }> = charges
  .window(calendar("month", { zone: (row) => row.zone }))
  .groupBy("customer")
  .aggregate(() => ({ charges: count() }));

charges.groupBy("customer").window(calendar("day", { zone: (row) => row.home }));
charges.window(calendar("day", { zone: (row) => when(row.cents.gt(0), row.zone.trim(), "UTC") }));
charges.window(calendar("day", { zone: (row) => sql`upper(${row.zone})` }));
charges
  .join("owner", customers, { on: { customer: "id" }, type: "left" })
  .window(calendar("year", { zone: (row) => row.owner.zone.orElse("UTC") }));
charges.select((row) => ({ hour: row.at.part("hour", { zone: row.home }) }));

// A window that is made apart from its flow names the columns that it needs.
const localDays = calendar<{ zone: string }>("day", { zone: (row) => row.zone });
charges.window(localDays);
// @ts-expect-error
charges.select((row) => ({ cents: row.cents })).window(localDays);

// @ts-expect-error
charges.window(calendar("month", { zone: (row) => row.zoen }));
// @ts-expect-error
charges.window(calendar("month", { zone: (row) => row.cents }));
// @ts-expect-error
charges.window(calendar("month", { zone: (row) => row.rate }));
// @ts-expect-error
charges.window(calendar("month", { zone: (row) => row.extra }));
// @ts-expect-error
charges.groupBy("customer").window(calendar("month", { zone: (row) => row.at }));
// @ts-expect-error
charges.select((row) => ({ hour: row.at.part("hour", { zone: row.cents }) }));

// What the first release allowed.
const windows: Window[] = [
  calendar("day"),
  calendar("day", {}),
  calendar("day", { zone: "Asia/Tokyo" }),
  tumbling("1h"),
];
for (const window of windows) charges.window(window);
export const fixed: (...given: Parameters<typeof calendar>) => Window = calendar;
export const made: ReturnType<typeof calendar> = tumbling("1h");
export const zoneOf = (window: Window): string | undefined => (window.kind === "calendar" ? window.zone : undefined);
