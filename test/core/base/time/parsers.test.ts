import fc from "fast-check";
import { expect, test } from "vitest";
import { formatDuration, parseDuration } from "../../../../core/base/time/duration.ts";
import {
  formatInstant,
  parseBounds,
  parseInstant,
  parseIso,
  timestampRange,
} from "../../../../core/base/time/instant.ts";
import { seeded } from "../../../laws/seeds.ts";

const unitMs = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const units = fc.constantFrom(...(Object.keys(unitMs) as (keyof typeof unitMs)[]));
const textOf = (...pieces: string[]) => fc.string({ unit: fc.constantFrom(...pieces), maxLength: 8 });
const instants = fc.integer({ min: timestampRange.from + unitMs.d, max: timestampRange.to - unitMs.d });

/** Anything but a refusal of the input fails the test. */
function unlessInvalid<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch (error) {
    expect(error).toMatchObject({ kind: "invalid", message: expect.stringContaining("the setting") });
  }
}

test("a duration is the sum of its parts", () =>
  fc.assert(
    fc.property(fc.array(fc.tuple(fc.nat(800), units), { minLength: 1, maxLength: 6 }), (parts) => {
      const total = parts.reduce((sum, [count, unit]) => sum + count * unitMs[unit], 0);
      expect(parseDuration(parts.flat().join(""), "it")).toBe(total);
    }),
    seeded(10, 500),
  ));

test("a fraction of a second is exact", () => {
  for (let ms = 0; ms < 3000; ms++) expect(parseDuration(`${(ms / 1000).toFixed(3)}s`, "it")).toBe(ms);
});

test.each(["", "5", "s", "-1s", "1 s", "1S", "1e3s", ".5s", "1.s", "0.5ms", "1y", "1s\n", "١s", "5300w", 5, null])(
  "%j is not a duration",
  (text) => expect(unlessInvalid(() => parseDuration(text as string, "the setting"))).toBeUndefined(),
);

test("any text is a whole number of milliseconds, or is refused by name", () =>
  fc.assert(
    fc.property(textOf(..."019.-e smhdw", "ms", "999999999"), (text) => {
      const ms = unlessInvalid(() => parseDuration(text, "the setting")) ?? 0;
      expect(Number.isSafeInteger(ms) && ms >= 0).toBe(true);
    }),
    seeded(11, 3000),
  ));

test("a printed duration parses to a little less, and never to more", () =>
  fc.assert(
    fc.property(fc.integer({ min: 0, max: 3e12 }), (ms) => {
      const parsed = parseDuration(formatDuration(ms), "it");
      expect(parsed <= ms && parsed >= ms * 0.95).toBe(true);
    }),
    seeded(12, 500),
  ));

test("an instant is the same in any offset, and once printed", () =>
  fc.assert(
    fc.property(instants, fc.integer({ min: -1439, max: 1439 }), fc.constantFrom(":", ""), (ms, minutes, colon) => {
      const digits = [Math.floor(Math.abs(minutes) / 60), Math.abs(minutes) % 60].map((part) =>
        String(part).padStart(2, "0"),
      );
      const text = new Date(ms + minutes * 60_000)
        .toISOString()
        .replace("Z", (minutes < 0 ? "-" : "+") + digits.join(colon));
      expect([parseIso(text), parseInstant(formatInstant(ms), 0, "it")]).toEqual([ms, ms]);
    }),
    seeded(13, 1000),
  ));

test("a date parses only if the calendar has it", () =>
  fc.assert(
    fc.property(fc.constantFrom(1900, 1969, 2000, 2023, 2024), fc.nat(13), fc.nat(32), (year, month, day) => {
      const ms = Date.UTC(year, month - 1, day);
      const text = [year, month, day].map((part) => String(part).padStart(2, "0")).join("-");
      expect(parseIso(text)).toBe(new Date(ms).getUTCMonth() === month - 1 ? ms : undefined);
    }),
    seeded(14, 1500),
  ));

test("any text is an instant that a timestamp can hold, or is refused by name", () =>
  fc.assert(
    fc.property(
      textOf("2024-02-29", "0000-01-01", "9999-12-31", "now", "23:59", ":60", ".5", "5000w", ..."T Z+-1h"),
      (text) => {
        const ms = unlessInvalid(() => parseInstant(text, 0, "the setting")) ?? 0;
        expect(Number.isInteger(ms) && ms >= timestampRange.from && ms <= timestampRange.to).toBe(true);
      },
    ),
    seeded(15, 3000),
  ));

test.each([
  Number.NaN,
  Infinity,
  new Date("never"),
  1e18,
  "yesterday",
  "1700000000",
  "2024-01-01T24:00",
  null,
  true,
  [[]],
])("%j is not an instant", (value) =>
  expect(unlessInvalid(() => parseInstant(value as string, 0, "the setting"))).toBeUndefined(),
);

test("bounds are relative to now, and an empty range is refused", () => {
  expect(parseBounds({ from: "now-2h", to: "now" }, 0)).toEqual({ from: -7_200_000, to: 0 });
  expect(() => parseBounds({ from: "now", to: "now" }, 0)).toThrow(/empty/);
});
