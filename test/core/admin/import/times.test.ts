import { expect, test } from "vitest";
import { stream, t } from "../../../../app/index.ts";
import { project } from "./project.ts";

async function read(texts: string[], options?: Parameters<typeof t.timestamp>[0], json = false) {
  const { ingest, rows } = await project({
    streams: [stream("orders", { columns: { at: t.timestamp(options) }, time: "at" })],
  });
  const lines = json ? texts.map((at) => JSON.stringify({ at })) : ["at", ...texts.map((text) => `"${text}"`)];
  expect((await ingest(lines.join("\n"))).files[0]?.rejects).toEqual([]);
  return (await rows()).map(({ at }) => (at as Date).toISOString().slice(0, 16));
}

test.each([false, true])("common spellings are one instant (JSON: %s)", async (json) => {
  const spellings = [
    "2024-03-13T21:20:00Z",
    "2024-03-14T02:50+05:30",
    "2024-03-13 22:20:00 +0100",
    "2024/3/13 21:20",
    "20240313T212000Z",
    "13.03.2024 21:20:00,0",
    "13 March 2024 21:20",
    "Wed, 13 Mar 2024 21:20:00 GMT",
    "13/Mar/2024:16:20:00 -0500",
    "March 13th, 2024 9:20 PM",
    ...["", "000", "000000", "000000000"].map((zeros) => `1710364800${zeros}`),
  ];
  expect(await read(spellings, {}, json)).toEqual(spellings.map(() => "2024-03-13T21:20"));
});

test("one date that can't be swapped settles the rest", async () => {
  expect(await read(["1/2/2024 12:05 am", "2/13/2024"])).toEqual(["2024-01-02T00:05", "2024-02-13T00:00"]);
});

test("the column's options settle what the file doesn't", async () => {
  expect(await read(["01/02/2024"], { format: "%d/%m/%Y", zone: "Asia/Tokyo" })).toEqual(["2024-01-31T15:00"]);
  expect(await read(["1 Feb 2024"], { zone: "Asia/Tokyo" })).toEqual(["2024-01-31T15:00"]);
  expect(await read(["86400"], { unit: "s" })).toEqual(["1970-01-02T00:00"]);
});

test.each([
  [["01/02/2024 10:00"], /"01\/02\/2024 10:00" on line 2 could be swapped.*format: "%d\/%m\/%Y %H:%M"/],
  [["13/02/2024", "02/13/2024"], /line 2 begins with the day.*line 3 with the month/],
  [["86400"], /line 2.*86400.*unit/],
  [["202403132120"], /line 2 could be a date's digits.*%Y%m%d%H%M/],
  [["13/02/24"], /line 2.*13\/02\/24.*format/],
  [["31 Feb 2024"], /line 2/],
])("%j is not guessed at", async (texts, cause) => {
  await expect(read(texts)).rejects.toThrow(cause);
});
