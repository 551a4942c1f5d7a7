import { expect, test } from "vitest";
import { everyZoneWindowsAt } from "../../../../core/base/time/every-zone.ts";
import { zoneNamed } from "../../../../core/base/time/zone-names.ts";

const rangeOf = (from: string, to: string) => ({ from: Date.parse(from), to: Date.parse(to) });

test("a month begins at +14:00 and ends at -12:00, and no zone's starts in the middle of it", () => {
  expect(everyZoneWindowsAt(Date.parse("2025-01-20T00:00Z"), "month")).toEqual({
    shared: rangeOf("2025-01-01T12:00Z", "2025-01-31T10:00Z"),
    span: rangeOf("2024-12-31T10:00Z", "2025-02-01T12:00Z"),
  });
});

test("a name is known in any case, and only in ASCII", () => {
  expect(["asia/KOLKATA", "Asia/Calcutta", "Etc/GMT-14", "+0545", "-12"].map(zoneNamed)).not.toContain(undefined);
  const refused = ["Asia/\u212aolkata", "BST", "UTC+2", "+05:20", "+15:00", "Etc/GMT+13", " UTC", "", "constructor"];
  expect(refused.filter(zoneNamed)).toEqual([]);
});
