import { type Decimal, type Expr, type Flow, type Json, sql, stream, t } from "continuum-pipeline";
import { rowsAre } from "./same-rows.ts";

const orders = stream("orders", {
  columns: {
    at: t.timestamp(),
    paidAt: t.timestamp().nullable(),
    id: t.string(),
    cents: t.int(),
    big: t.bigint(),
    amount: t.decimal(12, 2),
    isGift: t.boolean(),
    tags: t.list(t.string()),
    codes: t.list(t.int()).nullable(),
    items: t.list(t.struct({ sku: t.string(), at: t.timestamp(), length: t.int(), parts: t.list(t.int()) })),
    extra: t.json(),
  },
  time: "at",
});

rowsAre<{ half: Decimal | null; float: number | null; back: Decimal; less: bigint; tax: Decimal }>()(
  orders.select((row) => ({
    half: row.cents.div(2, { scale: 2 }),
    float: row.amount.div(2),
    back: row.amount.neg(),
    less: row.big.neg(),
    tax: row.cents.mul("0.19"),
  })),
);
rowsAre<{ ofInt: Decimal; ofText: Decimal | null; ofNull: Decimal | null; ofJson: Decimal | null }>()(
  orders.select((row) => ({
    ofInt: row.cents.toDecimal(20, 2),
    ofText: row.id.toDecimal(20, 2),
    ofNull: row.amount.div(2).toDecimal(20, 2),
    ofJson: row.extra.get("price").toDecimal(20, 2),
  })),
);
rowsAre<{ age: number; wait: number | null }>()(
  orders.select((row) => ({ age: row.at.since("2025-01-01"), wait: row.paidAt.since(row.at) })),
);
rowsAre<{ n: number; m: number | null; has: boolean; tag: string | null; size: number | null; part: number | null }>()(
  orders.select((row) => ({
    n: row.tags.length(),
    m: row.codes.length(),
    has: row.tags.contains("gift"),
    tag: row.tags.at(-1),
    size: row.items.at(0).length,
    part: row.items.at(row.cents).parts.at(0),
  })),
);
rowsAre<{ part: Json; n: number | null; list: string[] | null; field: bigint | null; text: string | null }>()(
  orders.select((row) => ({
    part: row.extra.get("a", 0, row.id),
    n: row.extra.get("n").as(t.int()),
    list: row.extra.get("tags").as(t.list(t.string())),
    field: row.extra.as(t.struct({ id: t.bigint() })).id,
    text: row.extra.get("name").toText(),
  })),
);
rowsAre<{ n: number | null; is: boolean | null; name: string; either: Json }>()(
  orders.select((row) => ({
    n: row.extra.get("n").toInt(),
    is: row.extra.get("n").gt(5),
    name: row.extra.get("name").orElse("none"),
    either: row.extra.get("a").orElse(row.extra.get("b")),
  })),
);
rowsAre<{ n: number | null; last: Json; has: boolean | null; isLate: boolean | null }>()(
  orders.select(({ extra, at }) => ({
    n: extra.get("tags").length(),
    last: extra.get("tags").at(-1),
    has: extra.get("tags").contains("gift"),
    isLate: extra.get("due").lt(at),
  })),
);

// @ts-expect-error: the length of a number.
orders.select((row) => ({ x: row.cents.length() }));
// @ts-expect-error: text compared with a time.
orders.where((row) => row.id.lt(row.at));
// @ts-expect-error: a scale is a number.
orders.select((row) => ({ x: row.amount.div(2, { scale: "2" }) }));
// @ts-expect-error: the opposite of text.
orders.select((row) => ({ x: row.id.neg() }));
// @ts-expect-error: a boolean is no number.
orders.select((row) => ({ x: row.isGift.toDecimal(3, 0) }));
// @ts-expect-error: nor for toInt.
orders.select((row) => ({ x: row.isGift.toInt() }));
// @ts-expect-error: a path into text.
orders.select((row) => ({ x: row.id.get("a") }));
// @ts-expect-error: only JSON and templates are given a type.
orders.select((row) => ({ x: row.cents.as(t.string()) }));
// @ts-expect-error: JSON needs a type before arithmetic.
orders.select((row) => ({ x: row.extra.get("n").add(1) }));
// @ts-expect-error: text as the fallback of a number.
orders.select((row) => ({ x: row.cents.orElse("none") }));
// @ts-expect-error: a number among strings.
orders.where((row) => row.tags.contains(5));
// @ts-expect-error: a misspelt field of an item.
orders.select((row) => ({ x: row.items.at(0).sky }));
// @ts-expect-error: an item of text.
orders.select((row) => ({ x: row.id.at(0) }));
// @ts-expect-error: the time since a number.
orders.select((row) => ({ x: row.at.since(row.cents) }));

// An expression still stands wherever one of a wider type is wanted, and helpers may still be generic.
declare const structs: Expr<{ sku: string }[]>;
declare const text: Expr<string>;
export const anything: Expr<unknown>[] = [structs, text, text.toInt()];
export const texts: Expr<string | null>[] = [text, sql`1`];
export const json: Expr<Json> = text;
export const whole = <T extends number | null>(value: Expr<T>): Expr<number | null> => value.toInt();
export const both = <R>(a: Flow<R>, b: Flow<R>): Flow<R> => a.union(b);

const ints = orders.select((row) => ({ id: row.id, n: row.cents }));
const bigints = orders.select((row) => ({ id: row.id, n: row.big }));
const decimals = orders.select((row) => ({ n: row.amount, id: row.id }));
const nulls = orders.select((row) => ({ id: row.id, n: null }));
rowsAre<{ id: string; n: number }>()(ints.union(ints));
rowsAre<{ id: string; n: bigint }>()(ints.union(bigints));
rowsAre<{ id: string; n: bigint }>()(bigints.union(ints));
rowsAre<{ id: string; n: Decimal | null }>()(ints.union(bigints, decimals, nulls));
rowsAre<{ id: string; n: Decimal }>()(decimals.union(decimals.extend((row) => ({ n: row.n.mul(-1) }))));

const narrow = stream("narrow", {
  columns: { at: t.timestamp(), extra: t.json(), lines: t.list(t.struct({ n: t.int(), ok: t.boolean() })) },
  time: "at",
});
const wide = stream("wide", {
  columns: {
    at: t.timestamp(),
    extra: t.json(),
    lines: t.list(t.struct({ n: t.bigint().nullable(), ok: t.boolean() })),
  },
  time: "at",
});
rowsAre<{ at: Date; extra: Json; lines: { n: bigint | null; ok: boolean }[] }>()(narrow.union(wide));

// @ts-expect-error: text and a number have no common type.
ints.union(orders.select((row) => ({ id: row.id, n: row.id })));
// @ts-expect-error: a column that one flow lacks.
ints.union(orders.select((row) => ({ id: row.id })));
// @ts-expect-error: a column that only the other flow has.
ints.union(ints.extend(() => ({ more: 1 })));
// @ts-expect-error: a list of other structs.
narrow.union(wide.extend(() => ({ lines: sql`[]`.as(t.list(t.struct({ m: t.int() }))) })));

const sought = stream("sought", {
  columns: { tags: t.list(t.string()), tag: t.string().nullable(), at: t.timestamp() },
  time: "at",
});
rowsAre<{ has: boolean | null }>()(sought.select((row) => ({ has: row.tags.contains(row.tag) })));
