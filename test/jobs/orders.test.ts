import { harness } from "continuum-pipeline/testing";
import { expect, onTestFinished, test } from "vitest";
import { orders, payments, reconciled, unpaidOrders } from "../../jobs/orders/reconcile.ts";

test("only the truly unpaid order is reminded, once, and not while the payments feed is down", async () => {
  const reminded: string[] = [];
  const unpaid = unpaidOrders(async (_email, orderId) => void reminded.push(orderId));
  const shop = await harness({ jobs: [reconciled, unpaid] }, { now: "2024-03-01T09:00Z" });
  onTestFinished(() => shop.close());
  await shop.tick("6h");

  await shop.send(orders, [
    { orderId: "a", email: "a@example.com", amount: "20.00", placedAt: "2024-03-01T10:00Z" },
    { orderId: "b", email: "b@example.com", amount: "35.50", placedAt: "2024-03-01T10:05Z" },
  ]);
  await shop.settle("2024-03-01T15:00Z", [orders]);
  expect((await shop.joins(unpaid)).records).toMatchObject([{ reason: "stalled" }, { reason: "stalled" }]);
  expect(reminded).toEqual([]);

  await shop.send(payments, [{ orderId: "a", amount: "19.99", paidAt: "2024-03-01T10:30Z" }]);
  await shop.settle("2024-03-01T15:00Z");
  await shop.rerun(unpaid);
  await shop.tick("1h");
  expect(reminded).toEqual(["b"]);
  expect(await shop.rows(reconciled)).toEqual([
    { orderId: "a", paidAt: new Date("2024-03-01T10:30Z"), shortfall: "0.01", _status: "complete" },
    { orderId: "b", paidAt: null, shortfall: null, _status: "complete" },
  ]);
});

test("a first run over old orders reminds only the recent one, and takes that back when its payment turns up", async () => {
  const mail: string[] = [];
  const send = (what: string) => async (_email: string, orderId: string) => void mail.push(`${what} ${orderId}`);
  const shop = await harness({ jobs: [unpaidOrders(send("remind"), send("apologise"))] }, { now: "2024-03-10T15:00Z" });
  onTestFinished(() => shop.close());
  const order = { email: "a@example.com", amount: "20.00" };
  await shop.send(orders, [
    { ...order, orderId: "old", placedAt: "2024-03-01T10:00Z" },
    { ...order, orderId: "new", placedAt: "2024-03-10T10:00Z" },
  ]);
  await shop.settle("2024-03-10T15:00Z");
  await shop.send(payments, [
    { orderId: "old", amount: "20.00", paidAt: "2024-03-01T10:30Z" },
    { orderId: "new", amount: "20.00", paidAt: "2024-03-10T10:30Z" },
  ]);
  expect(mail).toEqual(["remind new", "apologise new"]);
});
