import { expect, test } from "vitest";
import { calendarUnits, calendarWindowAt } from "../../../../core/base/time/calendar.ts";
import { everyZoneWindowsAt } from "../../../../core/base/time/every-zone.ts";
import { timestampRange } from "../../../../core/base/time/instant.ts";
import { zoneNames } from "../../../../core/base/time/zone-names.ts";

// Clocks go back, Lord Howe's by half an hour, Apia skips a day, Kwajalein repeats one, and Manila is 15:56 behind.
test.each(["2025-10-26T00:30Z", "2025-04-05T15:00Z", "2011-12-30T10:00Z", "1969-09-30T13:00Z", "1840-06-30T09:30Z"])(
  "at %s, planning allows for the window of every name that a record can give",
  (instant) => {
    const time = Date.parse(instant);
    for (const unit of calendarUnits) {
      const { shared, span } = everyZoneWindowsAt(time, unit);
      const outside = [...zoneNames()].filter((zone) => {
        const { from, to } = calendarWindowAt(time, unit, zone);
        return from < span.from || from > shared.from || to < shared.to || to > span.to;
      });
      expect(outside, unit).toEqual([]);
    }
  },
);

test("planning ends at once however far out it looks", () => {
  for (const unit of calendarUnits) {
    for (const days of [0, 366, 731, 732, 733]) {
      for (const time of [timestampRange.from - days * 86_400_000, timestampRange.to + days * 86_400_000]) {
        const { shared } = everyZoneWindowsAt(time, unit);
        expect(shared.from <= time && time < shared.to).toBe(true);
      }
    }
  }
});
