import { invalid } from "../../../base/errors.ts";
import type { Session } from "../../../sql/session.ts";
import { parquet } from "../../../sql/text.ts";
import { openParquet, readColumns } from "../read-parquet.ts";
import { leftOut, type Records, type Unreadable } from "../records.ts";
import { fileColumns } from "./file-schema.ts";
import { type ContentFile, checkCount } from "./manifests.ts";
import type { TableMetadata } from "./metadata.ts";
import { projectField } from "./projection.ts";
import type { Field } from "./schema.ts";
import { unsupportedIn } from "./values.ts";

/** Every row in the local copy of a data file, with the columns of the table's current schema. */
export async function readDataFile(
  sql: Session,
  table: TableMetadata,
  file: ContentFile,
  path: string,
): Promise<Records> {
  const { count, isOurs, types } = await openParquet(sql, path);
  checkCount(file, count);
  const columns = await fileColumns(sql, path, types, table.nameMapping);
  if (columns.every(({ id, mappedId }) => id === undefined && mappedId === undefined)) {
    throw invalid(
      "It has no field ids, and the table has no name mapping for its columns.",
      "Set the table's property schema.name-mapping.default, or export its current rows as plain Parquet.",
    );
  }
  const valueAt = (index: number): string => `_f${index}`;
  const source = { columns, valueAt, partition: identityValues(table, file), depth: 0 };
  const fields = table.fields.filter(({ type }) => unsupportedIn(type) === undefined);
  const projected = `(SELECT ${fields.map((field, at) => `${projectField(field, source)} AS _c${at}`)}, file_row_number
    FROM ${parquet([path])} AS _file(${columns.map((_, at) => valueAt(at))}))`;
  const records = await readColumns(sql, {
    source: projected,
    count,
    isOurs,
    names: fields.map(({ name }) => name),
    types: (await sql.run(`FROM ${projected} LIMIT 0`)).columnTypes(),
    // Each time that has a zone has been cast to a type that says so.
    isWallClock: () => true,
  });
  const unsupported = table.fields.flatMap(unsupportedField);
  return {
    ...records,
    unreadable: [...(records.unreadable ?? []), ...unsupported],
    notes: [...records.notes, ...unsupported.map(leftOut)],
  };
}

function identityValues({ specs }: TableMetadata, { specId, partition }: ContentFile): Map<number, unknown> {
  const pairs = (specs.get(specId) ?? []).flatMap(({ transform, "source-id": id }, at): [number, unknown][] =>
    transform === "identity" && typeof id === "number" && at < partition.length ? [[id, partition[at]]] : [],
  );
  return new Map(pairs);
}

function unsupportedField({ name, type }: Field): Unreadable[] {
  const unsupported = unsupportedIn(type);
  if (unsupported === undefined) return [];
  return [{ name, problem: `Iceberg's type ${unsupported} is not supported`, remedy: "Export it as text or bytes" }];
}
