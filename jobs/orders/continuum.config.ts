import { defineConfig } from "continuum-pipeline";
import { reconciled, unpaidOrders } from "./reconcile.ts";

// An effect can be called again after a crash, so a real one passes the key on to the mail service.
const unpaid = unpaidOrders(async (email, orderId, idempotencyKey) => {
  console.log(JSON.stringify({ remind: email, orderId, idempotencyKey }));
});

export default defineConfig({ jobs: [reconciled, unpaid] });
