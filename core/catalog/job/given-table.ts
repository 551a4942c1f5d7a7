import { fingerprint } from "../../base/fingerprint.ts";
import type { TableName } from "./entries.ts";

/** The table of a job's results in which an effect's rows are remembered. An effect's name can be any text. */
export function givenTableName(effect: string): TableName {
  return `given.${fingerprint(effect)}`;
}

export function isGivenTable(table: TableName): boolean {
  return table.startsWith("given.");
}
