import { expect, test } from "vitest";
import { stream, t } from "../../../../app/index.ts";
import { project } from "./project.ts";

const columns = { id: t.int(), at: t.timestamp(), note: t.string(), by: t.string().nullable() };
const notesProject = () => project({ streams: [stream("orders", { columns, time: "at" })] });
const reading = (quotes: "cells" | "text") => ({ archive: true, quotes });
const stray = ['"Hello she began', "plain", 'a screen of 24"', "last"];

/** A table with the columns in this order. Nothing is quoted but what the notes bring. */
function table(order: string, delimiter: string, notes: readonly string[]): string {
  const names = order.split(" ");
  const rows = notes.map(
    (note, id): Record<string, unknown> => ({ id, at: `2024-03-0${id + 1} 09:05`, note, by: "x" }),
  );
  return [names, ...rows.map((row) => names.map((name) => row[name]))].map((row) => row.join(delimiter)).join("\n");
}

test.each([
  ["\t", "id at note"],
  [",", "id note at"],
  [";", "note id at"],
  ["|", "at id note"],
])("stray quotes swallow no rows, and load as text when asked (%j, %s)", async (delimiter, order) => {
  const { ingest, rows } = await notesProject();
  const file = table(order, delimiter, stray);
  await expect(ingest(file)).rejects.toThrow(/input was refused. A quote .* lines 2 to 4.*--quotes text/);
  expect(await ingest(file, reading("text"))).toMatchObject({ accepted: 4, rejected: 0 });
  expect((await rows()).map(({ note }) => note)).toEqual(stray);
});

test.each([
  ["on neighbouring rows, with a delimiter inside", table("id note at", ",", ['"Hello, she began', '24"'])],
  ["in rows that leave out their last cell", table("id at note", ",", stray).replace("note", "note,by")],
  ["in a TSV's rows with bad times", table("id at note", "\t", stray).replace(/2024-03-0[23]/g, "soon")],
  ["within one row of a TSV", 'id\tat\tnote\tby\n1\t2024-03-01\t"Hello\t24"'],
])("stray quotes are noticed %s", async (_, file) => {
  await expect((await notesProject()).ingest(file)).rejects.toThrow(/A quote \("\).* line 2.*--quotes text/);
});

test.each([
  [",", "id at note"],
  [",", "note at id"],
  ["\t", "at note id"],
])("cells with line breaks load as a spreadsheet saves them (%j, %s)", async (delimiter, order) => {
  const notes = [
    '12 Main St\nSpringfield, IL, 62701\n"rear", 2, left',
    "Called on\n2024-03-05\n\nno answer",
    "a\tb\nc",
  ];
  const quoted = notes.map((note) => `"${note.replaceAll('"', '""')}"`);
  const { ingest, rows } = await notesProject();
  await ingest(table(order, delimiter, quoted), { archive: true });
  expect((await rows()).map(({ note }) => note)).toEqual(notes);
});

test("a cell that does hold rows loads when asked", async () => {
  const { ingest, rows } = await notesProject();
  await ingest(table("id at note", ",", ['"pasted:\n7,2024-01-01,old"']), reading("cells"));
  expect(await rows()).toMatchObject([{ note: "pasted:\n7,2024-01-01,old" }]);
});
