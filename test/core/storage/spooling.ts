import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { limits } from "../../../core/base/limits.ts";
import { Database } from "../../../core/sql/database.ts";
import { MemoryBudget } from "../../../core/storage/memory-budget.ts";
import { Spool, SpoolWriter } from "../../../core/storage/source/spool/spool.ts";
import { SpoolFiles } from "../../../core/storage/source/spool/spool-files.ts";

export const endlessRoom = { bytes: Infinity, wideBytes: Infinity, records: Infinity };

/** A DuckDB and a folder for spools, which last as long as the calling file's tests. */
export async function spooling() {
  const directory = mkdtempSync(join(tmpdir(), "spool-"));
  const memory = new MemoryBudget(limits.memoryBytesDefault);
  const database = await Database.open({ memoryBytes: memory.queryBytes, threads: 1, spillDirectory: directory });
  const sql = await database.connect();
  afterAll(() => {
    sql.close();
    database.close();
    rmSync(directory, { recursive: true });
  });
  let files = 0;
  const newPath = () => join(directory, `${++files}.parquet`);
  return {
    sql,
    newPath,
    task: { sql, memory, erasedOf: () => undefined },
    newSpool: (stream, { bytesMax = Infinity, room = endlessRoom, threads = undefined } = {}) =>
      new Spool(new SpoolFiles(stream, newPath, threads), bytesMax, room),
  };
}

/** Each record lies between bytes that would change its meaning, in a buffer that is then wiped. */
export function addRecord(spool, { source = 0, partition = 0, offset, loggedAt, key, value, headers }) {
  const gap = Buffer.from('1"}');
  const bytes = Buffer.concat([gap, gap, key ?? gap, value ?? gap, gap, headers ?? gap]).subarray(gap.length);
  const valueStart = gap.length + (key ?? gap).length;
  const headersStart = bytes.length - (headers ?? gap).length;
  const writer = new SpoolWriter(spool, source, partition);
  const [keyLength, valueLength] = [key?.length ?? -1, value?.length ?? -1];
  writer.add(
    offset,
    loggedAt,
    bytes,
    gap.length,
    keyLength,
    valueStart,
    valueLength,
    headersStart,
    headers?.length ?? 0,
  );
  bytes.fill(0);
}

export function finish(spool) {
  spool.seal();
  return spool.files.finish();
}
