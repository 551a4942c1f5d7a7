import { effect, job, stream, t } from "continuum-pipeline";

export const orders = stream("orders", {
  columns: { orderId: t.string(), email: t.string(), amount: t.decimal(12, 2), placedAt: t.timestamp() },
  time: "placedAt",
});

export const payments = stream("payments", {
  columns: { orderId: t.string(), amount: t.decimal(12, 2), paidAt: t.timestamp() },
  time: "paidAt",
});

const withPayment = orders.join("payment", payments, {
  on: { orderId: "orderId" },
  // The payment provider's clock may run a little behind the shop's.
  within: { before: "5m", after: "2h" },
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

/**
 * Reminds each customer who has not paid in two hours. A row is complete only once the payments stream has
 * passed its deadline, so while that feed is down nobody is reminded by mistake.
 */
export function unpaidOrders(remind: (email: string, orderId: string, idempotencyKey: string) => Promise<void>) {
  return job(
    "unpaid",
    withPayment.where((order) => order.payment.paidAt.isNull()).select(({ orderId, email }) => ({ orderId, email })),
    {
      sinks: [
        effect("remind", { when: "complete" }, (order, { idempotencyKey }) =>
          remind(order.email, order.orderId, idempotencyKey),
        ),
      ],
    },
  );
}
