import { harness } from "continuum-pipeline/testing";
import { expect, onTestFinished, test } from "vitest";
import { breaks, orders, payments, reconciled, unpaidOrders } from "../../jobs/orders/reconcile.ts";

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

test("one job finds the breaks on both sides, says why each is one, and drops one that a late order explains", async () => {
  const shop = await harness({ jobs: [breaks] }, { now: "2024-03-01T15:00Z" });
  onTestFinished(() => shop.close());
  const order = (orderId: string, time: string) => ({
    orderId,
    email: "a@example.com",
    amount: "20.00",
    placedAt: `2024-03-01T${time}Z`,
  });
  await shop.send(orders, [order("paid", "10:00"), order("unpaid", "10:01"), order("short", "10:02")]);
  await shop.send(payments, [
    { orderId: "paid", amount: "20.00", paidAt: "2024-03-01T10:30Z" },
    { orderId: "short", amount: "19.99", paidAt: "2024-03-01T10:31Z" },
    { orderId: "stray", amount: "20.00", paidAt: "2024-03-01T10:32Z" },
    { orderId: "paid", amount: "20.00", paidAt: "2024-03-01T10:33Z" },
  ]);
  await shop.settle("2024-03-01T15:00Z");
  expect(await shop.rows(breaks)).toEqual([
    { orderId: "unpaid", ordered: "20.00", paid: null, _status: "complete" },
    { orderId: "short", ordered: "20.00", paid: null, _status: "complete" },
    { orderId: "short", ordered: null, paid: "19.99", _status: "complete" },
    { orderId: "stray", ordered: null, paid: "20.00", _status: "complete" },
    { orderId: "paid", ordered: null, paid: "20.00", _status: "complete" },
  ]);
  expect((await shop.joins(breaks)).records).toMatchObject([
    { side: "left", key: "unpaid", state: "expired", reason: null },
    { side: "left", key: "short", state: "expired", reason: "condition" },
    { side: "right", key: "short", state: "expired", reason: "condition" },
    { side: "right", key: "stray", state: "expired", reason: null },
    { side: "right", key: "paid", state: "expired", reason: "condition" },
  ]);

  await shop.send(orders, [order("stray", "10:03")]);
  expect((await shop.rows(breaks)).map(({ orderId }) => orderId)).toEqual(["unpaid", "short", "short", "paid"]);
});
