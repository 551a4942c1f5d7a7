import { Connection } from "../../../connectors/sqlite/connection.ts";

/** Changes a SQLite file as another program would. */
export function runSql(path: string, script: string): void {
  const connection = new Connection(path);
  connection.exec(script);
  connection.close();
}
