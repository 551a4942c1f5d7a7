import fc from "fast-check";
import { expect, test } from "vitest";
import { calendarUnits, calendarWindowAt } from "../../../../core/base/time/calendar.ts";
import { seeded } from "../../../laws/seeds.ts";
import { calendarWindow } from "../../../reference/calendar.ts";

const hour = 3_600_000;

/** Moments at which a zone's clocks jumped. */
const jumps = [
  ["Europe/Berlin", "2025-03-30T01:00Z"],
  ["Europe/Berlin", "2025-10-26T01:00Z"],
  ["America/New_York", "1969-10-26T06:00Z"],
  // By half an hour.
  ["Australia/Lord_Howe", "2025-04-05T15:00Z"],
  ["Australia/Lord_Howe", "2025-10-04T15:30Z"],
  // Over midnight, and back from it.
  ["America/Sao_Paulo", "2018-11-04T03:00Z"],
  ["America/Sao_Paulo", "2019-02-17T02:00Z"],
  ["America/Havana", "2024-11-03T05:00Z"],
  ["America/Asuncion", "2023-10-01T04:00Z"],
  // Over a whole day, by two hours, and at a quarter to the hour.
  ["Pacific/Apia", "2011-12-30T10:00Z"],
  ["Antarctica/Troll", "2024-10-27T01:00Z"],
  ["Pacific/Chatham", "2025-04-05T14:00Z"],
  ["Asia/Kathmandu", "1985-12-31T18:30Z"],
] as const;

test("around a jump of the clocks, a window is the stretch in which they show one unit", () =>
  fc.assert(
    fc.property(
      fc.constantFrom(...jumps),
      fc.constantFrom(...calendarUnits),
      fc.integer({ min: -12, max: 12 }),
      fc.constantFrom(0, -1, 26 * hour),
      ([zone, jump], unit, quarters, nudge) => {
        const time = Date.parse(jump) + (quarters * hour) / 4 + nudge;
        const { start, end } = calendarWindow(time, unit, zone);
        expect(calendarWindowAt(time, unit, zone)).toEqual({ from: start, to: end });
      },
    ),
    seeded(30, 800),
  ));

test("in any zone, a window is the stretch in which the clocks show one unit", () =>
  fc.assert(
    fc.property(
      fc.constantFrom(...Intl.supportedValuesOf("timeZone")),
      fc.constantFrom(...calendarUnits),
      fc.noBias(fc.integer({ min: Date.UTC(2012, 0), max: Date.UTC(2040, 0) })),
      (zone, unit, time) => {
        const { start, end } = calendarWindow(time, unit, zone);
        expect(calendarWindowAt(time, unit, zone)).toEqual({ from: start, to: end });
      },
    ),
    seeded(31, 400),
  ));

// In these two the clocks went back just after midnight, so a date was shown, left, and shown again.
const returns = [
  ["America/St_Johns", "2009-11-01T02:31Z"],
  ["Antarctica/Casey", "2010-03-04T15:00Z"],
] as const;

test.each([...jumps, ...returns])("windows in %s tile time around %s", (zone, jump) => {
  for (const unit of ["hour", "day", "month"] as const) {
    for (let time = Date.parse(jump) - 4 * hour; time < Date.parse(jump) + 4 * hour; time += hour / 4) {
      const window = calendarWindowAt(time, unit, zone);
      expect(window.from <= time && time < window.to).toBe(true);
      expect([window.from, window.to - 1].map((edge) => calendarWindowAt(edge, unit, zone))).toEqual([window, window]);
    }
  }
});
