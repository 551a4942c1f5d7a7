import { job, literal, stream, sum, t, when } from "continuum-pipeline";
import { describe, expect, test } from "vitest";
import { expressionsOnBothPaths } from "./both-paths.ts";

const payments = stream("payments", {
  columns: {
    at: t.timestamp(),
    amount: t.decimal(12, 2),
    rate: t.decimal(9, 6).nullable(),
    vast: t.decimal(38, 2),
    cents: t.int(),
    big: t.bigint(),
    float: t.float(),
    text: t.string(),
  },
  time: "at",
});
const payment = {
  at: "2026-05-01T00:00:00Z",
  amount: "2.01",
  rate: "2.010000",
  vast: `${"9".repeat(36)}.99`,
  cents: 115,
  big: -(2n ** 63n),
  float: 1.005,
  text: "12.345",
};
const decimal = (text: string) => literal(text).toDecimal(12, 2);

describe("in a tick and in bulk", () => {
  expressionsOnBothPaths(payments, payment, {
    values: [
      ["half of 2.01", (row) => row.amount.div(2, { scale: 2 }), "1.01"],
      ["half of 1.15", () => decimal("1.15").div(2, { scale: 2 }), "0.58"],
      ["half of a negative amount", (row) => row.amount.neg().div(2, { scale: 2 }), "-1.01"],
      ["a negative divisor", (row) => row.cents.div(-200, { scale: 2 }), "-0.58"],
      ["a quotient that rounds to zero has no sign", (row) => row.amount.div(-1000, { scale: 2 }), "0.00"],
      ["a divisor as text", (row) => row.cents.div("1.19", { scale: 4 }), "96.6387"],
      ["a divisor as a number", (row) => row.cents.div(1.19, { scale: 0 }), "97"],
      ["a divisor with an exponent", (row) => row.amount.div(1e-7, { scale: 1 }), "20100000.0"],
      ["the least bigint over -1", (row) => row.big.div(-1, { scale: 0 }), "9223372036854775808"],
      ["38 digits", (row) => row.vast.div(7, { scale: 2 }), `${"142857".repeat(6)}.14`],
      ["38 digits over 38 digits", (row) => row.vast.div(row.vast, { scale: 37 }), `1.${"0".repeat(37)}`],
      ["dividing by zero", (row) => row.amount.div(0, { scale: 2 }), null],
      ["div with no scale is a float", (row) => row.amount.div(2), 1.005],
      ["an int times a decimal as text", (row) => row.cents.mul("0.19"), "21.85"],
      ["toDecimal of a decimal", (row) => row.amount.mul("0.5").neg().toDecimal(3, 2), "-1.01"],
      ["toDecimal of an int", (row) => row.cents.toDecimal(5, 2), "115.00"],
      ["toDecimal of a float, by its shortest digits", (row) => row.float.toDecimal(5, 2), "1.01"],
      ["toDecimal of text", (row) => row.text.toDecimal(5, 2), "12.35"],
      ["toDecimal of text with an exponent", (row) => row.text.concat("e+2").toDecimal(5, 1), "1234.5"],
      ["toDecimal of words", (row) => row.text.concat(" EUR").toDecimal(5, 2), null],
      ["neg of an int", (row) => row.cents.neg(), -115],
      ["neg of zero", (row) => row.cents.sub(115).neg(), 0],
      ["neg of a float", (row) => row.float.neg(), -1.005],
      ["neg of a bigint", (row) => row.big.add(1).neg(), 2n ** 63n - 1n],
      ["decimals of two scales are equal", (row) => row.amount.eq(row.rate), true],
      ["a comparison keeps every place", (row) => row.amount.lt("2.0100001"), true],
      ["when has the greater scale", (row) => when(row.cents.gt(0), row.amount, row.rate), "2.010000"],
      ["when of a decimal and an int", (row) => when(row.cents.lt(0), row.amount, row.cents), "115.00"],
      ["orElse has the greater scale", (row) => row.amount.div(0, { scale: 2 }).orElse("0.125"), "0.125"],
    ],
    rejects: [
      [
        "a quotient of 39 digits",
        (row) => row.vast.div("0.1", { scale: 2 }),
        /vast.div\(0.1, { scale: 2 }\) overflows/,
      ],
      ["too many digits", (row) => row.cents.toDecimal(4, 2), /doesn't fit decimal\(4, 2\) where cents is 115/],
      ["neg of the least bigint", (row) => row.big.neg(), /big.neg\(\) overflows where big is "-9223372036854775808"/],
    ],
  });
});

test.each([
  [(row) => row.float.div(2, { scale: 2 }), /column "float" is a float.*toDecimal/s],
  [(row) => row.amount.div(Number.NaN, { scale: 2 }), /is a float/],
  [(row) => row.amount.div("two", { scale: 2 }), /div needs a number/],
  [(row) => row.amount.div(2, { scale: 38 }), /scale/],
  [(row) => row.amount.div(2, { scale: -1 }), /scale/],
  [(row) => row.amount.div(2, { places: 2 }), /places|scale/],
  [(row) => row.amount.toDecimal(2, 3), /toDecimal\(2, 3\) can't be stored/],
  [(row) => row.amount.toDecimal(12), /toDecimal\(12, undefined\) can't be stored/],
  [(row) => row.at.toDecimal(12, 2), /toDecimal needs a number/],
  [(row) => row.amount.mul(5e-7).neg().toDecimal(12, 2), /Write it as text: "0.0000005"/],
  [(row) => row.at.sub(row.at), /use .since\(other\)/],
  [(row) => row.at.minus(row.at), /use .since\(other\)/],
  [(row) => row.text.neg(), /neg needs a number/],
])("%s is refused as the job is built", (make, problem) => {
  const flow = payments.select((row) => ({ value: make(row) }));
  expect(() => job("refused", flow)).toThrow(problem);
});

test("neg keeps a decimal's type, and a quotient can be summed", () => {
  const shares = payments.select((row) => ({ back: row.amount.neg(), share: row.amount.div(3, { scale: 4 }) }));
  const totals = shares.groupBy("back").aggregate((row) => ({ total: sum(row.share) }));
  expect(job("totals", totals).spec.plan.columns).toMatchObject({
    back: { kind: "decimal", precision: 12, scale: 2, nullable: false },
    total: { kind: "decimal", precision: 38, scale: 4 },
  });
});
