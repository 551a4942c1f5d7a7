import { defineConfig } from "continuum-pipeline";
import { breaks, reconciled, unpaidOrders } from "./reconcile.ts";

// Real ones pass the key on to the mail service.
const unpaid = unpaidOrders(
  async (email, orderId, idempotencyKey) => console.log(JSON.stringify({ remind: email, orderId, idempotencyKey })),
  async (email, orderId, idempotencyKey) => console.log(JSON.stringify({ apologise: email, orderId, idempotencyKey })),
);

export default defineConfig({ jobs: [reconciled, breaks, unpaid] });
