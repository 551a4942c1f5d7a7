import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { cleanCsv, cleanRows, project } from "./project.ts";

const jsonLines = cleanRows.map((row) => JSON.stringify(row)).join("\n");
const windows: Record<string, string> = { "“": "\x93", "”": "\x94", "€": "\x80" };
const header = "orderId,shop,price,placedAt\n";
const at = "2024-03-01T09:05:00Z";

test.each<[string, string | Buffer]>([
  ["clean CSV", cleanCsv],
  ["tabs", cleanCsv.replaceAll(",", "\t")],
  ["semicolons and decimal commas", cleanCsv.replaceAll(",", ";").replace("1.5", "1,5").replace("1234.25", "1.234,25")],
  ["a byte-order mark and CRLF", `\ufeff${cleanCsv.replaceAll("\n", "\r\n")}`],
  ["carriage returns alone", cleanCsv.trim().replaceAll("\n", "\r")],
  ["UTF-16", Buffer.from(`\ufeff${cleanCsv}`, "utf16le")],
  ["big-endian UTF-16 with no mark", Buffer.from(cleanCsv, "utf16le").swap16()],
  [
    "Windows-1252",
    Buffer.from(
      cleanCsv.replace(/[“”€]/g, (it) => windows[it] ?? ""),
      "latin1",
    ),
  ],
  ["little-endian UTF-16 JSON with no mark", Buffer.from(jsonLines, "utf16le")],
  ["a first column that begins as Parquet's signature does", cleanCsv.replace(/^(?=.)/gm, "PARENT,")],
  ["a first column that begins as a bitmap does", cleanCsv.replace(/^(?=.)/gm, "BMI,")],
  ["many delimiters after each row", cleanCsv.replaceAll("Z\n", "Z,,,,,,,,,\n")],
  ["aligned and quoted cells", cleanCsv.replace(/[^,\n]+/g, '"$&"').replaceAll(",", " ,   ")],
  ["a title and empty rows", `Orders, March\n\n${cleanCsv.replaceAll("Z\n", "Z\n\n,,,\n")}`],
  ["other headers", cleanCsv.replace(header, "ORDER ID, Shop ,PRICE,placed_at\n")],
  ["spaces after commas", cleanCsv.replaceAll(",", ", ")],
  ["quotes and an extra column", cleanCsv.replace(/[^,\n]+/g, '"$&"').replace(/^(?=.)/gm, "x,")],
  ["JSON Lines", jsonLines],
  ["JSON with other names", jsonLines.replaceAll("orderId", "order_id")],
  ["a JSON array", JSON.stringify(cleanRows, null, 2)],
  ["indented objects", cleanRows.map((row) => JSON.stringify(row, null, 2)).join("\n")],
  ["gzip", gzipSync(cleanCsv)],
])("%s gives the clean file's rows", async (_, contents) => {
  const { ingest, rows } = await project();
  expect(await ingest(contents)).toMatchObject({ accepted: 2, rejected: 0 });
  expect(await rows()).toEqual(cleanRows);
});

test.each([false, true])("rejects have their lines, and are kept (archive: %s)", async (archive) => {
  const { ingest, rows, continuum } = await project();
  const lines = [
    `a,"two\n\n""lines"", here",1,${at}`,
    "",
    `b,5" nail,cheap,${at}`,
    `c,x,1,5,${at}`,
    `d,5" nail,2,${at}`,
  ];
  const { files } = await ingest(header + lines.join("\n"), { archive });
  expect(files[0]?.rejects).toEqual([
    { at: 6, reason: expect.stringContaining('"price"') },
    { at: 7, reason: expect.stringContaining("5 cells") },
  ]);
  expect((await rows()).map(({ shop }) => shop)).toEqual(['two\n\n"lines", here', '5" nail']);
  expect((await continuum.rejects("orders")).total).toBe(2);
});

test("rows that DuckDB skips keep their place, their lines and their text", async () => {
  const { ingest, rows } = await project();
  const lines = [
    `a,"Big" deal,1,${at}`,
    `b,"two\nlines",1,${at},extra`,
    `c,"x\n7,y",1,${at}`,
    `d,"Hello,5" nail,${at}`,
    `e,"a ""b"" c" d,1,${at}`,
  ];
  const { files } = await ingest(header + lines.join("\n"), { archive: true });
  expect(files[0]?.rejects).toEqual([
    { at: 3, reason: expect.stringContaining("5 cells") },
    { at: 7, reason: expect.stringContaining('"price"') },
  ]);
  expect((await rows()).map(({ shop }) => shop)).toEqual(['"Big" deal', "x\n7,y", '"a ""b"" c" d']);
});

test("Windows-1252 is noticed however late its first accent comes", async () => {
  const { ingest, rows } = await project();
  const text = `${header}a,${"x".repeat(300_000)},1,${at}\nb,Café,1,${at}`;
  const { files } = await ingest(Buffer.from(text, "latin1"), { archive: true });
  expect(files[0]?.notes).toEqual([expect.stringContaining("Windows-1252")]);
  expect((await rows())[1]?.shop).toBe("Café");
});

test.each([
  ["shift_jis", Buffer.from(`${header}a,\x93\x8c\x8b\x9e,1,${at}`, "latin1"), "東京"],
  ["CP1250", Buffer.from(`${header}a,\xa3\xf3d\x9f,1,${at}`, "latin1"), "Łódź"],
  // A byte-order mark outranks the option, so one command can take files of both kinds.
  ["windows-1250", Buffer.from(`\ufeff${header}a,Łódź,1,${at}`), "Łódź"],
])("the encoding may be given as %s", async (encoding, contents, shop) => {
  const { ingest, rows } = await project();
  await ingest(contents, { archive: true, encoding });
  expect(await rows()).toMatchObject([{ shop }]);
});

test("an encoding that is unknown, or that the file is not in, is refused", async () => {
  const { ingest } = await project();
  await expect(ingest(cleanCsv, { encoding: "utf-9" })).rejects.toThrow(/^"utf-9" is not an encoding.*shift_jis/);
  const latin = Buffer.from(`${header}a,Café,1,${at}`, "latin1");
  await expect(ingest(latin, { encoding: "utf-8" })).rejects.toThrow(/line 2 is not valid/);
});

test("a bad JSON line is a reject", async () => {
  const { files } = await (await project()).ingest(`${jsonLines}\n\n{"orderId":\n[1]\n`);
  expect(files[0]).toMatchObject({ accepted: 2, rejects: [{ at: 4 }, { at: 5 }] });
});

test.each<[string, string | Buffer, RegExp]>([
  ["a missing column", cleanCsv.replace("price", "cost"), /no column "price".*"cost"/],
  ["a column given twice", cleanCsv.replace("placedAt", "placedAt,price"), /could be column "price"/],
  ["nothing but rejects", `${header}a,b,c,${at}`, /Every record.*line 2.*"price"/],
  ["an open quote", `${header}a,"b,1,${at}\nc,"d",1,${at}\n`, /Line 2 opens a quote/],
  ["a quote that is open at the end", `${cleanCsv}a,"b,1,${at}\nc,d,1,${at}\n`, /Line 4 opens a quote/],
  ["an unclear number", `${header}a,b,1.234,${at}`.replaceAll(",", ";"), /"1.234" on line 2.*--decimal/],
  ["a stray byte in UTF-8", Buffer.concat([Buffer.from(cleanCsv), Buffer.of(0xe9, 10)]), /line 4 is not/],
  ["a NUL", cleanCsv.replace("south", "south\0"), /Line 3 has a NUL/],
  ["a spreadsheet", "PK\x03\x04....", /save the sheet as CSV/],
  ["gzip cut short", gzipSync(cleanCsv).subarray(0, 40), /gzip is damaged/],
  ["a JSON array cut short", JSON.stringify(cleanRows).slice(0, -20), /JSON can't be read/],
  ["a JSON array cut between records", JSON.stringify(cleanRows).slice(0, -1), /JSON can't be read/],
  ["Parquet cut short", "PAR1 and no more", /damaged or cut short/],
  ["a huge line", `${cleanCsv}${"x".repeat(17 << 20)}`, /Line 4 is over 16 MiB/],
])("%s refuses the whole ingest", async (_, contents, cause) => {
  const { continuum, write, rows } = await project();
  const files = [write("good.jsonl", jsonLines), write("bad", contents)];
  await expect(continuum.ingest("orders", files)).rejects.toThrow(cause);
  expect(await rows()).toEqual([]);
});

test("the decimal mark is settled by an option, or by the file's other numbers", async () => {
  const { ingest, rows } = await project();
  const table = (...prices: string[]) => header.replaceAll(",", ";") + prices.map((it) => `a;b;${it};${at}\n`).join("");
  await ingest(table("1.234"), { decimal: "point" });
  await ingest(table("2.234"), { decimal: "comma" });
  await ingest(table("3.234", "−0,5", "4,125"));
  await ingest(table("1 234,567", "(1.234,5)", "3-"));
  expect((await rows()).map(({ price }) => price)).toEqual([1.234, 2234, 3234, -0.5, 4.125, 1234.567, -1234.5, -3]);
});

test.each([false, true])("a file given twice is noticed (archive: %s)", async (archive) => {
  const { ingest, rows, continuum, write } = await project();
  const twins = [write("a.csv", cleanCsv), write("b.csv", cleanCsv)];
  await expect(continuum.ingest("orders", twins, { archive })).rejects.toThrow(/b\.csv is the same as .*a\.csv/);
  await ingest(cleanCsv, { archive });
  await expect(ingest(cleanCsv)).rejects.toThrow(/--again/);
  await ingest(cleanCsv, { archive, again: true });
  expect(await rows()).toHaveLength(4);
});
