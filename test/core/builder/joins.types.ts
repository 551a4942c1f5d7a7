import { count, type Decimal, type Flow, stream, t, table, tumbling } from "continuum-pipeline";

/** Compiles only if the rows are of this type: a flow is invariant in it. */
const rowsAre = <Expected>(_flow: Flow<Expected>): void => {};

const keys = {
  text: t.string(),
  maybeText: t.string().nullable(),
  int: t.int(),
  maybeInt: t.int().nullable(),
  big: t.bigint(),
  float: t.float(),
  money: t.decimal(12, 2),
  flag: t.boolean(),
  at: t.timestamp(),
};
const lefts = stream("lefts", { columns: keys, time: "at" });
const rights = stream("rights", { columns: keys, time: "at" });
const byText = table("by-text", { columns: keys, key: "text", time: "at" });
const within = { after: "1h" } as const;

// The keys' types.
lefts.join("r", rights, { on: { text: "maybeText", maybeText: "text", money: "money", flag: "flag" }, within });
lefts.join("r", rights, { on: { int: "big", big: "maybeInt", maybeInt: "int", float: "float", at: "at" }, within });
lefts.join("r", rights, {
  on: {
    at: "at",
    // @ts-expect-error: a string and an int.
    text: "int",
    // @ts-expect-error: an int and a string.
    int: "text",
    // @ts-expect-error: being nullable doesn't make them alike.
    maybeText: "maybeInt",
    // @ts-expect-error: a decimal and a float.
    money: "float",
    // @ts-expect-error: a boolean and a time.
    flag: "at",
  },
  within,
});
lefts.join("r", byText, {
  // @ts-expect-error: an int and a table's string key.
  on: { int: "text" },
});
lefts.extend(() => ({ fixed: "a", one: 1 })).join("r", rights, { on: { fixed: "text", one: "big" }, within });

// The rows of each type.
type Order = { id: string; cents: number };
type Payment = { order: string; paid: Decimal };
declare const orders: Flow<Order>;
declare const payments: Flow<Payment>;
const on = { id: "order" } as const;

rowsAre<{ id: string | null; cents: number | null; p: Payment | null }>(
  orders.join("p", payments, { on, within, type: "full" }),
);
rowsAre<Order>(orders.join("p", payments, { on, within, type: "semi" }));
rowsAre<Order>(orders.join("p", payments, { on, within, type: "anti" }));
// @ts-expect-error: an anti join has no partner.
orders.join("p", payments, { on, within, type: "anti" }).select((row) => ({ paid: row.p.paid }));
// @ts-expect-error: a full join's left columns may be null.
orders.join("p", payments, { on, within, type: "full" }).filter((row) => row.cents > 0);

// The condition and the bounds.
orders.join("p", payments, { on, within, where: (order, payment) => order.id.eq(payment.order) });
orders.join("p", payments, { on, within: { before: "forever", after: "-1ms" }, pick: "latest" });
orders.join("p", payments, { on, within: { after: "forever" } });
lefts.join("r", byText, { on: { text: "text" }, type: "semi", where: (left, right) => left.int.gt(right.int) });
// @ts-expect-error: the right row has no such column.
orders.join("p", payments, { on, within, where: (_order, payment) => payment.cents.gt(0) });
// @ts-expect-error: a number is not a condition.
orders.join("p", payments, { on, within, where: (order) => order.cents });

// What compiled before the keys' types were checked.
rowsAre<{ id: string; cents: number; p: Payment | null }>(
  orders.join<"p", Payment, "left">("p", payments, { on, within, type: "left" }),
);

export function withAnyRight<R extends { order: string }>(right: Flow<R>) {
  return orders.join("p", right, { on: { id: "order" }, within }).select((row) => ({ id: row.id }));
}

export function withAnyKey<R>(right: Flow<R>, key: keyof R & string) {
  return orders.join("p", right, { on: { id: key }, within });
}

export function withKeyParameter<R, K extends keyof R & string>(right: Flow<R>, key: K) {
  return orders.join("p", right, { on: { id: key }, within });
}

export function withAnyKeys<L, R>(left: Flow<L>, right: Flow<R>, pairs: { [K in keyof L]?: keyof R & string }) {
  return left.join("p", right, { on: pairs, within, type: "left" });
}

export function withAnyLeft<L>(left: Flow<L>, pairs: Partial<Record<keyof L, "order">>) {
  return left.join("p", payments, { on: pairs, within });
}

export function withKeyOfAnyType<K>(left: Flow<{ id: K }>, right: Flow<{ order: K; at: Date }>) {
  return left.join("p", right, { on: { id: "order" }, within });
}

export function withAnyName<N extends string>(name: N) {
  return orders.join(name, payments, { on, within });
}

export function withEitherType(type: "inner" | "left") {
  rowsAre<{ id: string; cents: number; p: Payment | null }>(orders.join("p", payments, { on, within, type }));
}

export function withTypeParameter<T extends "inner" | "left">(type: T) {
  return orders
    .join("p", payments, { on, within, type })
    .where((row) => row.cents.gt(0))
    .window(tumbling("1h"))
    .groupBy("id")
    .aggregate(() => ({ orders: count() }));
}

export function withLooseRows(left: Flow<Record<string, unknown>>, right: Flow<Record<string, unknown>>, key: string) {
  left.join("p", payments, { on: { [key]: "order" }, within });
  orders.join("p", right, { on: { id: key }, within });
  return left.join("p", right, { on: { [key]: key }, within });
}

// biome-ignore lint/suspicious/noExplicitAny: users' code has it.
export function withUntypedRows(untyped: Flow<any>) {
  untyped.join("p", payments, { on, within });
  orders.join("p", untyped, { on, within });
  return untyped.join("p", untyped, { on, within });
}

export function withComputedKey(key: "text" | "maybeText", pairs: Record<string, "text">) {
  lefts.join("r", rights, { on: pairs, within });
  return lefts.join("r", rights, { on: { [key]: key }, within });
}
