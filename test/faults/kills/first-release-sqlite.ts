import { DatabaseSync, enhance } from "@photostructure/sqlite";

/** Takes the place of the first release's driver, `better-sqlite3`, which needs a compiler. SQLite writes the same files. */
export default function Database(path, options) {
  const database = enhance(new DatabaseSync(path, options));
  return Object.defineProperties(database, {
    open: { get: () => database.isOpen },
    inTransaction: { get: () => database.isTransaction },
  });
}

Database.SqliteError = Error;
