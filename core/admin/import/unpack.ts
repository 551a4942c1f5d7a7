import { createReadStream, createWriteStream } from "node:fs";
import { open } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { invalid } from "../../base/errors.ts";
import type { Task } from "../../storage/task.ts";

const unreadable: readonly (readonly [start: string, what: string, remedy: string])[] = [
  ["PK\x03\x04", "a zip archive or a spreadsheet", "Unzip it, or save the sheet as CSV."],
  ["\xd0\xcf\x11\xe0", "a spreadsheet", "Save the sheet as CSV."],
  ["\x28\xb5\x2f\xfd", "compressed with zstd", 'Pipe it through "zstd -dc", and give - as the file.'],
  ["\xfd7zXZ", "compressed with xz", 'Pipe it through "xz -dc", and give - as the file.'],
  ["Obj\x01", "an Avro container", "Convert it to Parquet or JSON Lines."],
];

export async function headOf(path: string, bytes: number): Promise<Buffer> {
  const file = await open(path);
  try {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(bytes), 0, bytes, 0);
    return buffer.subarray(0, bytesRead);
  } finally {
    await file.close();
  }
}

/** A file without its gzip. Its first bytes say what it is, since names lie and standard input has none. */
export async function unpack(task: Task, packed: string): Promise<{ path: string; isParquet: boolean }> {
  let path = packed;
  if ((await headOf(path, 2)).toString("hex") === "1f8b") {
    path = task.newPath(".data");
    await pipeline(createReadStream(packed), createGunzip(), createWriteStream(path), { signal: task.signal }).catch(
      (error: NodeJS.ErrnoException) => {
        if (!String(error.code).startsWith("Z_")) throw error;
        throw invalid(`Its gzip is damaged: ${error.message}.`, "Copy or compress it again.");
      },
    );
  }
  const head = (await headOf(path, 8)).toString("latin1");
  for (const [start, what, remedy] of unreadable) if (head.startsWith(start)) throw invalid(`It is ${what}.`, remedy);
  // A header may begin with these letters too, but no text has the NULs of the length that follows them.
  if (head.startsWith("PARE") && head.includes("\0"))
    throw invalid("It is encrypted Parquet.", "Write it again without encryption.");
  return { path, isParquet: head.startsWith("PAR1") };
}
