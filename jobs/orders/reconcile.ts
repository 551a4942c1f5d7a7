import { count, effect, job, stream, t } from "continuum-pipeline";

export const orders = stream("orders", {
  columns: { orderId: t.string(), email: t.string(), amount: t.decimal(12, 2), placedAt: t.timestamp() },
  time: "placedAt",
});

export const payments = stream("payments", {
  columns: { orderId: t.string(), amount: t.decimal(12, 2), paidAt: t.timestamp() },
  time: "paidAt",
});

// The payment provider's clock may run a little behind the shop's.
const within = { before: "5m", after: "2h" } as const;

const withPayment = orders.join("payment", payments, {
  on: { orderId: "orderId" },
  within,
  type: "left",
  pick: "first",
});

/** Every order, with what its payment fell short by. Both are null until a payment is found. */
export const reconciled = job(
  "reconciled",
  withPayment.select(({ orderId, amount, payment }) => ({
    orderId,
    paidAt: payment.paidAt,
    shortfall: amount.sub(payment.amount),
  })),
);

const numberedPayments = payments.over({ by: ["orderId", "amount"], within: "1d" }, () => ({ nth: count() }));

/**
 * Whatever doesn't balance, on either side: each order with no payment of its amount, each payment with no such order, and
 * each that repeats another.
 * `continuum joins breaks` tells a wrong amount or a repeat, whose reason is "condition", from a record that is missing.
 */
export const breaks = job(
  "breaks",
  orders
    .join("payment", numberedPayments, {
      on: { orderId: "orderId" },
      within,
      type: "full",
      where: (order, payment) => payment.amount.eq(order.amount).and(payment.nth.eq(1)),
    })
    .where((row) => row.orderId.isNull().or(row.payment.orderId.isNull()))
    .select(({ orderId, amount, payment }) => ({
      orderId: orderId.orElse(payment.orderId),
      ordered: amount,
      paid: payment.amount,
    })),
);

/** An effect can be called again after a crash, so each message has a key by which the mail service knows a repeat. */
type Mail = (email: string, orderId: string, idempotencyKey: string) => Promise<void>;

/**
 * Reminds each customer who has not paid in two hours. A row is complete only once the payments stream has
 * passed its deadline, so while that feed is down nobody is reminded by mistake. If a payment turns up even later, the
 * reminder is taken back.
 */
export function unpaidOrders(remind: Mail, apologise?: Mail) {
  return job(
    "unpaid",
    withPayment.where((order) => order.payment.paidAt.isNull()).select(({ orderId, email }) => ({ orderId, email })),
    {
      sinks: [
        effect(
          "remind",
          {
            when: "complete",
            once: true,
            // A first run over weeks of old orders must not mail them all.
            skipOlderThan: "1d",
            onWithdraw: (order, { idempotencyKey }) => apologise?.(order.email, order.orderId, idempotencyKey),
          },
          (order, { idempotencyKey }) => remind(order.email, order.orderId, idempotencyKey),
        ),
      ],
    },
  );
}
