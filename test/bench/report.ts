import { appendFileSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { median } from "./timing.ts";

export const figure = (value) => Number(value.toPrecision(3)).toString();
const verdict = (value, atMost, unit = "") =>
  atMost === undefined ? "" : `; target at most ${figure(atMost)}${unit}: ${value <= atMost ? "met" : "MISSED"}`;

let record = (_result) => {};
let resultsFile = "";

/** From now on, every result is also added to a file as a line of JSON, with these fields. */
export function recordTo(file, fields) {
  mkdirSync(dirname(file), { recursive: true });
  record = (result) => appendFileSync(file, `${JSON.stringify({ ...result, ...fields })}\n`);
  resultsFile = file;
}

export function readResults(file) {
  const lines = readFileSync(file, "utf8").split("\n").filter(Boolean);
  return lines.map((line) => JSON.parse(line));
}

/** The latest result of each title that this run or an earlier one has added to the file. */
export const latestResults = () => new Map(readResults(resultsFile).map((result) => [result.title, result]));

/** The ratio of two medians, and its range from turn to turn. Sides that didn't take turns give the widest range. */
export function ratioOf(values, others) {
  const ratios =
    values.length === others.length
      ? values.map((value, at) => value / others[at])
      : values.flatMap((value) => others.map((other) => value / other));
  return { ratio: median(values) / median(others), low: Math.min(...ratios), high: Math.max(...ratios) };
}

export function reportRatio(title, { ratio, low, high }, atMost, details = {}) {
  console.log(`${title}: ${figure(ratio)} (${figure(low)} to ${figure(high)})${verdict(ratio, atMost)}`);
  record({ title, ratio, low, high, atMost, ...details });
}

/** Compares two sides, each a name and its measurements. A side without any leaves only the other's median. */
export function report(title, ours, other, atMost, unit = "s") {
  const spread = ([name, values]) =>
    `${name} ${figure(median(values))} ${unit} (${figure(Math.min(...values))} to ${figure(Math.max(...values))})`;
  if (other[1].length === 0) {
    console.log(`${title}: not compared\n    ${spread(ours)}`);
    return;
  }
  const sides = [ours, other].map(([name, values]) => ({ name, values }));
  reportRatio(title, ratioOf(ours[1], other[1]), atMost, { unit, sides });
  console.log(`    ${spread(ours)}; ${spread(other)}`);
}

export function reportAmount(title, amount, unit, atMost) {
  console.log(`${title}: ${figure(amount)}${unit}${verdict(amount, atMost, unit)}`);
  record({ title, amount, unit: unit.trim(), atMost });
}

/** The median of some turns that are compared with nothing but their target. */
export function reportMedian(title, values, unit, atMost) {
  const amount = median(values);
  const range = `${figure(Math.min(...values))} to ${figure(Math.max(...values))}`;
  console.log(`${title}: ${figure(amount)} ${unit} (${range})${verdict(amount, atMost, ` ${unit}`)}`);
  record({ title, amount, unit, atMost, values });
}
