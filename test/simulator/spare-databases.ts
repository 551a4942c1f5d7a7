import { limits } from "../../core/base/limits.ts";
import { Database } from "../../core/sql/database.ts";
import { ident } from "../../core/sql/text.ts";

const sparesMax = 16;
const open = Database.open;
const [spares, lent] = [[], []];

Database.open = async (options) => {
  const spare = spares.pop();
  if (spare) lent.push(spare);
  return spare ?? open(options);
};

/**
 * Starting DuckDB is a quarter of a seed's time, so its first few processes each get an emptied one. Every seed must
 * find the same number, or its work would not interleave as it does in a replay.
 */
export async function restockDatabases(spillDirectory) {
  for (const database of lent.splice(0)) {
    const sql = await database.connect();
    for (const [table] of await sql.rows("SELECT table_name FROM duckdb_tables()"))
      await sql.run(`DROP TABLE ${ident(table)}`);
    sql.close();
    spares.push(database);
  }
  while (spares.length < sparesMax) spares.push(await openSpare(spillDirectory));
}

async function openSpare(spillDirectory) {
  const database = await open({ memoryBytes: limits.memoryBytesDefault, threads: 1, spillDirectory });
  const sql = await database.connect();
  // Files of a few rows gain nothing from threads that read ahead, and a spare would keep every seed's files in its cache.
  await sql.run("SET GLOBAL async_threads = 0; SET GLOBAL enable_external_file_cache = false");
  sql.close();
  return Object.assign(database, { close() {} });
}
