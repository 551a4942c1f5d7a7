import { type Column, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { read } from "./reading.ts";

/** Values as JSON, each with words that its reject must have. */
type Hints = Record<string, string>;

const noNumbers: Hints = {
  '"#DIV/0!"': "a spreadsheet's error value",
  '"#NAME?"': "a spreadsheet's error value",
  '"Err:502"': "a spreadsheet's error value",
  '"twelve"': "not a number at all",
  true: "not a number at all",
  "[1]": "not a number at all",
  '""': "it is empty",
  '"NaN"': "not a finite number",
  '"$12"': "not a number as written",
  '"１２"': "the digits 0 to 9",
};
const notWhole: Hints = { "1.5": "not a whole number", '"1.23E+11"': "write out all of its digits" };

test.each<[string, Column, Hints]>([
  ["int", t.int(), { ...noNumbers, ...notWhole, "9007199254740992": "at most 2^53 - 1" }],
  ["bigint", t.bigint(), { ...noNumbers, ...notWhole, "1e18": "all of its digits", "9223372036854775808": "2^63" }],
  ["float", t.float(), { ...noNumbers, "1e400": "at most about 1.8e308" }],
  [
    "decimal",
    t.decimal(20, 2),
    {
      ...noNumbers,
      "0.105": "2 digits after the point",
      '"1000000000000000000"': "18 digits before the point",
      "123456789012345678.91": "send it as text",
    },
  ],
  ["timestamp", t.timestamp(), { '"#VALUE!"': "a spreadsheet's error value", '"soon"': "write ISO 8601" }],
])("a reject's hint fits the value in a column of %s", async (_, column, hints) => {
  const messages = Object.keys(hints).map((value) => `{"v":${value}}`);
  expect(await read({ v: column }, messages)).toEqual(Object.values(hints).map((it) => expect.stringContaining(it)));
});
