import { invalid } from "../../base/errors.ts";
import { type DataType, describeType } from "../../base/schema/data-type.ts";
import type { Session } from "../session.ts";
import { ident, type Relation } from "../text.ts";
import { decodeValue, jsonField } from "./decode-value.ts";

/**
 * The values that a user gave for a column, each once, read as those of a message are. The relation's one column has
 * that column's name and type. It throws, with the `remedy`, unless every text is exactly such a value.
 */
export async function decodeGiven(
  sql: Session,
  { name, type }: { readonly name: string; readonly type: DataType },
  texts: readonly string[],
  remedy: string,
): Promise<Relation> {
  const given = await sql.create(["given VARCHAR"]);
  await sql.append(
    given,
    texts.map((text) => [text]),
  );
  const typed = decodeValue(type, jsonField("to_json(given)"));
  const [[unfit] = []] = await sql.rows(`SELECT given FROM ${given} WHERE ${typed} IS NULL LIMIT 1`);
  if (unfit === undefined) return `(SELECT DISTINCT ${typed} AS ${ident(name)} FROM ${given})`;
  throw invalid(
    `Column "${name}" is of type ${describeType(type)}, and ${JSON.stringify(unfit)} is not such a value.`,
    remedy,
  );
}

/** A value as a message would spell it. Undefined unless it is text, a number, a boolean or a valid `Date`. */
export function givenText(value: unknown): string | undefined {
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? undefined : value.toISOString();
  return ["string", "number", "bigint", "boolean"].includes(typeof value) ? String(value) : undefined;
}
