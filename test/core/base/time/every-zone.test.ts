import { expect, test } from "vitest";
import { calendarUnits, calendarWindowAt } from "../../../../core/base/time/calendar.ts";
import { everyZoneWindowsAt } from "../../../../core/base/time/every-zone.ts";
import { timestampRange } from "../../../../core/base/time/instant.ts";
import { zoneNamed, zoneNames } from "../../../../core/base/time/zone-names.ts";

const rangeOf = (from: string, to: string) => ({ from: Date.parse(from), to: Date.parse(to) });

test("a month begins at +14:00 and ends at -12:00, and no zone's starts in the middle of it", () => {
  expect(everyZoneWindowsAt(Date.parse("2025-01-20T00:00Z"), "month")).toEqual({
    shared: rangeOf("2025-01-01T12:00Z", "2025-01-31T10:00Z"),
    span: rangeOf("2024-12-31T10:00Z", "2025-02-01T12:00Z"),
  });
});

// The second is as Apia skipped a day, and in the third Manila was 15:56 behind and Sitka 14:58 ahead.
test.each(["2025-10-26T00:30Z", "2011-12-30T10:00Z", "1840-06-30T09:30Z"])(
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

test("a name is known in any case, and only in ASCII", () => {
  expect(["asia/KOLKATA", "Asia/Calcutta", "Etc/GMT-14", "+0545", "-12"].map(zoneNamed)).not.toContain(undefined);
  const refused = ["Asia/\u212aolkata", "BST", "UTC+2", "+05:20", "+15:00", "Etc/GMT+13", " UTC", "", "constructor"];
  expect(refused.filter(zoneNamed)).toEqual([]);
});
