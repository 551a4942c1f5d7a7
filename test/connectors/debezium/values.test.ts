import { debezium, t } from "continuum-pipeline";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { seeded } from "../../laws/seeds.ts";
import { converted, decimalSchema, decodeOne, digits, envelope, struct, unscaled, withSchema } from "./messages.ts";

const rejects = (reason: RegExp) => ({ reject: expect.stringMatching(reason) });
const named = (name: string) => ({ type: "int64", name });

describe("decimals", () => {
  const price = t.decimal(10, 2);
  const variable = struct({ scale: {}, value: {} }, "io.debezium.data.VariableScaleDecimal");

  test("base64 has the scale of its schema, or else of its column", async () => {
    expect(await converted(price, "BNI=")).toBe("12.34");
    expect(await converted(price, "BNI=", decimalSchema(1))).toBe("123.4");
    expect(await converted(t.float(), "BNI=", decimalSchema(2))).toBe("12.34");
    expect(await converted(price, "BNI=", decimalSchema(-2))).toBe("123400");
    expect(await converted(t.list(price.nullable()), ["/w==", null])).toEqual(["-0.01", null]);
  });

  test("any decimal of up to 38 digits is exact", async () => {
    const decimals = fc.tuple(fc.bigInt(1n - 10n ** 38n, 10n ** 38n - 1n), fc.nat(38));
    for (const [units, scale] of fc.sample(decimals, seeded(1, 300))) {
      const sent = unscaled(units).toString("base64");
      const text = await converted(t.decimal(38, scale), sent, undefined, debezium({ decimals: "base64" }));
      const [whole, fraction = ""] = text.split(".");
      expect([BigInt(whole + fraction), fraction.length]).toEqual([units, scale]);
    }
  });

  test.for([undefined, variable])("a variable scale comes with its value", async (schema) => {
    expect(await converted(price, { scale: 1, value: "Dw==" }, schema)).toBe("1.5");
    expect(await converted(price, { scale: 1e9, value: "Dw==" }, schema)).toEqual(rejects(/no usable scale/));
    expect(await converted(price, { scale: 1, value: "!" }, schema)).toEqual(rejects(/is not a decimal/));
  });

  test("text and numbers keep every digit", async () => {
    const long = "12345678901234567890.12";
    expect(await converted(price, "-12.34")).toBe("-12.34");
    expect(await converted(price, 12.34)).toBe("12.34");
    expect(await converted(price, "1234", { type: "string" })).toBe("1234");
    expect(await converted(t.decimal(38, 2), digits(long))).toBe(long);
    expect(await converted(t.decimal(38, 2), digits(long), decimalSchema(2))).toBe(long);
    expect(await converted(t.decimal(38, 2), "Infinity")).toBe("Infinity");
  });

  test("text that is both a number and base64 is never guessed", async () => {
    expect(await converted(price, "1234")).toEqual(rejects(/that number, or -26588\.24 in base64.*decimals: "base64"/));
    expect(await converted(price, "1234", undefined, debezium({ decimals: "base64" }))).toBe("-26588.24");
    expect(await converted(price, "1234", undefined, debezium({ decimals: "text" }))).toBe("1234");
    expect(await converted(price, "1234", decimalSchema(2))).toBe("-26588.24");
  });

  test("such text is read in the one way that Debezium writes and the column can hold", async () => {
    expect(await converted(t.decimal(6, 2), "1234")).toBe("1234");
    expect(await converted(t.decimal(7, 4), "1234")).toBe("-265.8824");
    expect(await converted(price, "0123")).toBe("-29251.29");
    expect(await converted(price, "+123")).toBe("-3036.89");
    expect(await converted(price, "12E4")).toBe("-26620.88");
  });

  test("with no schema, only a decimal column takes base64", async () => {
    expect(await converted(t.float(), "BNI=")).toEqual(rejects(/"x" is "BNI=".*Declare it as t\.decimal/));
    expect(await converted(t.int(), "1234")).toBe("1234");
    expect(await converted(t.string(), "BNI=")).toBe("BNI=");
  });
});

describe("times", () => {
  const nanos = digits("1641603723123456789");

  test.for([
    ["io.debezium.time.Date", 19000, "2022-01-08"],
    ["io.debezium.time.Date", -1, "1969-12-31"],
    ["io.debezium.time.Timestamp", 19000, "1970-01-01T00:00:19"],
    ["io.debezium.time.MicroTimestamp", -1, "1969-12-31T23:59:59.999999"],
    ["io.debezium.time.MicroTimestamp", digits("253402300799999999"), "9999-12-31T23:59:59.999999"],
    ["io.debezium.time.NanoTimestamp", nanos, "2022-01-08T01:02:03.123456789"],
    ["io.debezium.time.ZonedTimestamp", "2022-01-07T23:02:03.123456Z", "2022-01-07T23:02:03.123456Z"],
    ["io.debezium.time.IsoDate", "2022-01-08Z", "2022-01-08"],
    ["io.debezium.time.IsoTimestamp", "2022-01-08T01:02:03Z", "2022-01-08T01:02:03"],
    ["io.debezium.time.StructuredDate", { year: 2022, month: 1, day: 8 }, "2022-01-08"],
    [
      "io.debezium.time.StructuredZonedTimestamp",
      { year: 2022, month: 1, day: 8, hour: 1, minute: 2, second: 3, nanos: 5e8, offsetSeconds: -12_600 },
      "2022-01-08T01:02:03.5-03:30",
    ],
    ["org.apache.kafka.connect.data.Date", 19000, "2022-01-08"],
    ["org.apache.kafka.connect.data.Timestamp", 1641603723120, "2022-01-08T01:02:03.12"],
  ] as const)("%s gives its own unit, whatever the column says", async ([name, sent, text]) => {
    expect(await converted(t.timestamp({ unit: "s" }), sent, named(name))).toBe(text);
    expect(await converted(t.string(), sent, named(name))).toBe(text);
  });

  test.for([
    ["io.debezium.time.Time", 3_723_000, "01:02:03"],
    ["io.debezium.time.MicroTime", -90_000_000_001, "-25:00:00.000001"],
    ["io.debezium.time.NanoTime", 1, "00:00:00.000000001"],
    ["org.apache.kafka.connect.data.Time", 3_723_500, "01:02:03.5"],
    ["io.debezium.time.Date", 19000, "2022-01-08"],
  ] as const)("%s is text in a string column, and a count in a numeric one", async ([name, sent, text]) => {
    expect(await converted(t.string(), sent, named(name))).toBe(text);
    expect(await converted(t.int(), sent, named(name))).toBe(sent);
  });

  test.for([
    [19000, "2022-01-08"],
    [0, "1970-01-01"],
    [-719_162, "0001-01-01"],
    [2_932_896, "9999-12-31"],
    [1641603723123, "2022-01-08T01:02:03.123"],
    [-631_152_000_000, "1950-01-01T00:00:00"],
    [1641603723123456, "2022-01-08T01:02:03.123456"],
    [-631_152_000_000_000, "1950-01-01T00:00:00"],
    [nanos, "2022-01-08T01:02:03.123456789"],
    ["2022-01-08Z", "2022-01-08"],
    [{ year: 2022, month: 1, day: 8, hour: 1, minute: 2, second: 3, nanos: 0 }, "2022-01-08T01:02:03"],
  ])("with no schema, %j is %s", async ([sent, text]) => {
    expect(await converted(t.timestamp(), sent)).toBe(text);
  });

  test.for([
    ["ms", 31_536_000_000, "1971-01-01T00:00:00"],
    ["us", 31_536_000_000_000, "1971-01-01T00:00:00"],
    ["s", 1_641_603_723, "2022-01-08T01:02:03"],
    ["ms", 253_402_214_400_000, "9999-12-31T00:00:00"],
    ["us", digits("253402214400000000"), "9999-12-31T00:00:00"],
  ] as const)("with no schema, a count of %s that may be another unit needs a unit", async ([unit, sent, text]) => {
    expect(await converted(t.timestamp(), sent)).toEqual(rejects(/more than one unit.*Declare its unit/));
    expect(await converted(t.timestamp({ unit }), sent)).toBe(text);
  });

  test("a column's unit or pattern comes before the size of the number", async () => {
    expect(await converted(t.timestamp({ unit: "ms" }), 19000)).toBe("1970-01-01T00:00:19");
    expect(await converted(t.timestamp({ format: "%Y%m%d" }), 20220108)).toBe(20220108);
  });

  test("an infinity is never a time", async () => {
    const infinite = rejects(/infinite/);
    expect(await converted(t.timestamp(), 2_146_033_979)).toEqual(infinite);
    expect(await converted(t.timestamp(), 2_146_033_979, named("io.debezium.time.Date"))).toEqual(infinite);
    expect(await converted(t.timestamp(), digits("9223372036825200000"))).toEqual(infinite);
    expect(await converted(t.timestamp(), digits("-9223372036854775808"))).toEqual(infinite);
    expect(await converted(t.timestamp(), { specialValue: "POSITIVE_INFINITY" })).toEqual(infinite);
  });
});

test("a number keeps the digits that it was sent with", async () => {
  const after = { n: digits("9223372036854775807"), f: digits("1e400"), text: '"12345678901234567890' };
  expect(await decodeOne({ n: t.bigint(), f: t.float(), text: t.string() }, envelope("c", { after }))).toMatchObject({
    json: '{"n":9223372036854775807,"f":1e400,"text":"\\"12345678901234567890"}',
  });
});

test.for([undefined, { type: "string", name: "io.debezium.data.Json" }])(
  "a database's JSON is parsed for a column that has parts, and nothing in it is converted",
  async (schema) => {
    const text = '{"n": 19000, "price": "1234"}';
    const parsed = { n: 19000, price: "1234" };
    expect(await converted(t.json(), text, schema)).toEqual(parsed);
    expect(await converted(t.struct({ n: t.timestamp(), price: t.decimal(10, 2) }), text, schema)).toEqual(parsed);
    expect(await converted(t.decimal(10, 2).from("x", "price"), text, schema)).toEqual(parsed);
    expect(await converted(t.string(), text, schema)).toBe(text);
    expect(await converted(t.json(), "plain words", schema)).toBe("plain words");
  },
);

test("columns find their fields under other names and inside structs, and other fields reject nothing", async () => {
  const columns = {
    price: t.decimal(10, 2).from("unit_price"),
    priceText: t.string().from("unit_price"),
    from: t.timestamp().from("period", "from"),
    fee: t.decimal(10, 1).from("period", "fee"),
  };
  const never = 2_146_033_979;
  const insert = envelope("c", { after: { unit_price: "BNI=", period: { from: 19000, fee: "Dw==", never }, never } });
  const date = named("io.debezium.time.Date");
  const period = struct({ from: date, fee: decimalSchema(1), never: date });
  for (const message of [insert, withSchema({ unit_price: decimalSchema(2), period, never: date }, insert)]) {
    expect(await decodeOne(columns, message)).toMatchObject({
      json: JSON.stringify({ unit_price: "12.34", period: { from: "2022-01-08", fee: "1.5", never } }),
    });
  }
});
