import { calendar, defineConfig, effect, job, literal, stream, sum, t, table } from "continuum-pipeline";

export const usage = stream("usage", {
  columns: { eventId: t.string(), customer: t.string(), meter: t.string(), units: t.int(), at: t.timestamp() },
  time: "at",
  lateness: "1h",
});

/** Prices rarely change, so their time moves with the clock rather than waiting for the next change. */
export const prices = table("prices", {
  columns: { meter: t.string(), centsPerUnit: t.int(), since: t.timestamp() },
  key: "meter",
  time: "since",
  progress: "clock",
});

/** What each customer used in a month, at the price of its own time. Two days after the month, the books close. */
export const charges = job(
  "charges",
  usage
    .distinct({ by: "eventId", within: "1d" })
    .join("price", prices, { on: { meter: "meter" } })
    .window(calendar("month"))
    .groupBy("customer")
    .aggregate(({ units, price }) => ({ cents: sum(units.mul(price.centsPerUnit)) })),
  { seal: { after: "2d" } },
);

const thisMonth = charges.results().select(({ customer, cents }) => ({ customer, used: cents, adjusted: literal(0) }));

/** Usage that turns up after its month has been sealed is billed in the first month that is still open. */
const earlierMonths = charges
  .adjustments()
  .where(({ cause }) => cause.eq("records"))
  .select(({ customer, cents, sign }) => ({ customer, used: literal(0), adjusted: cents.mul(sign) }));

/** An invoice is complete once its month's charges are sealed, since no adjustment can be booked in that month afterwards. */
export const invoices = job(
  "invoices",
  thisMonth
    .union(earlierMonths)
    .window(calendar("month"))
    .groupBy("customer")
    .aggregate(({ used, adjusted }) => ({ used: sum(used), adjusted: sum(adjusted), due: sum(used.add(adjusted)) })),
  {
    seal: { after: "0s" },
    sinks: [
      // An effect can be called again after a crash, so a real one passes the key on to the billing service.
      effect("send", { when: "complete", once: true }, ({ customer, windowStart, due }, { idempotencyKey }) => {
        console.log(JSON.stringify({ invoice: customer, month: windowStart, cents: due, idempotencyKey }));
      }),
    ],
  },
);

export default defineConfig({ jobs: [charges, invoices] });
