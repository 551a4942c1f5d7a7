import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";

/** What the SQLite catalog holds on disk, remembered deletions included. */
export function catalogRows(directory: string): { collection: string; body: string | null }[] {
  const database = new DatabaseSync(join(directory, "catalog.sqlite"), { readOnly: true });
  try {
    const query = "SELECT collection ->> '$' AS collection, body FROM entries ORDER BY collection, id";
    return database.prepare(query).all();
  } finally {
    database.close();
  }
}

export function entriesOf(directory: string, collection: string) {
  return catalogRows(directory).flatMap((row) =>
    row.collection === collection && row.body !== null ? [JSON.parse(row.body)] : [],
  );
}
