import type { ErrorObject, ValidateFunction } from "ajv";
import { invalid, messageOf } from "../../core/base/errors.ts";
import { toJson } from "../../core/base/schema/values.ts";
import { utf8Of } from "./avro-cursor.ts";
import { unusual } from "./bulk/target.ts";
import { asFields, asInteger, asItems, type Given } from "./given-values.ts";
import type { MessageSchema, ParsedSchema, SchemaSource, WritePayload } from "./message-schema.ts";
import { type Wanted, wants } from "./wanted.ts";

/** Reading needs nothing from a JSON Schema, so it is parsed only when rows are written. */
export function parseJsonSchema(sources: readonly SchemaSource[]): ParsedSchema {
  const message: MessageSchema = {
    name: "",
    get fieldNames() {
      const { properties } = parsed(sources.at(-1)) as { properties?: object };
      return properties && Object.keys(properties);
    },
    reader: () => utf8Of,
    // With no column to read it, nothing else would check that the payload is UTF-8.
    plan: (target) => (target.readers.length > 0 ? "json" : unusual()),
    writer: (wanted) => jsonWriter(sources, wanted),
  };
  return { type: "JSON", messageIn: ({ payload }) => ({ message, payload }), messageToWrite: () => message };
}

function parsed(source: SchemaSource | undefined): Record<string, unknown> {
  try {
    return { ...JSON.parse(source?.text ?? "") };
  } catch (error) {
    throw unusable(error);
  }
}

function unusable(error: unknown): Error {
  const problem = `Its JSON Schema can't be used to check rows: ${messageOf(error).slice(0, 200)}.`;
  return invalid(problem, "Correct the schema, or write to the topic with your own producer.");
}

/** Other consumers may validate what they read, so nothing is written that the schema refuses. */
async function jsonWriter(sources: readonly SchemaSource[], wanted: Wanted): Promise<WritePayload> {
  const validate = await validatorOf(sources);
  return (value) => {
    // The paths of the values that the schema refused in their usual spelling.
    const respelt = new Set<string>();
    const allErrors: ErrorObject[] = [];
    for (;;) {
      const json = spell({ value, wanted, path: "" }, "", respelt) ?? "null";
      if (validate(JSON.parse(json))) return Buffer.from(json);
      const errors = validate.errors ?? [];
      allErrors.push(...errors);
      const untried = errors.map(placeOf).filter((place) => !respelt.has(place));
      if (untried.length === 0) throw refusal(allErrors, new Set(errors.map(placeOf)));
      for (const place of untried) respelt.add(place);
    }
  };
}

function placeOf({ instancePath, params }: ErrorObject): string {
  return params.additionalProperty === undefined ? instancePath : pointerTo(instancePath, params.additionalProperty);
}

/** For each place that no spelling mended, it says what was wrong with the first. */
function refusal(errors: readonly ErrorObject[], places: ReadonlySet<string>): Error {
  const reasons = [...places].slice(0, 3).map((place) => {
    const own = errors.filter((error) => placeOf(error) === place);
    const { keyword, message } = own.find((error) => error.keyword !== "type") ?? (own[0] as ErrorObject);
    return `${place || "the message"} ${keyword === "additionalProperties" ? "is not one of its properties" : message}`;
  });
  return invalid(`The schema refuses it: ${reasons.join("; ")}.`, "Give values that the schema accepts.");
}

async function validatorOf(sources: readonly SchemaSource[]): Promise<ValidateFunction> {
  const dialect = String(parsed(sources.at(-1)).$schema);
  const options = { strict: false, allErrors: true, validateSchema: false, validateFormats: false };
  const ajv = /2020-12/.test(dialect)
    ? new (await import("ajv/dist/2020.js")).Ajv2020(options)
    : new (await import("ajv/dist/2019.js")).Ajv2019(options);
  const schemas = sources.map((source) => ({ name: source.name, schema: parsed(source) }));
  try {
    for (const { name, schema } of schemas.slice(0, -1)) ajv.addSchema(schema, name);
    return ajv.compile(schemas.at(-1)?.schema ?? {});
  } catch (error) {
    throw unusable(error);
  }
}

function pointerTo(parent: string, name: string): string {
  return `${parent}/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

/**
 * A value's JSON, or undefined to leave it out. Columns read several spellings, so each has a second one for where the
 * schema refuses the first: nothing for a null, a count for a time, and text for a number.
 */
function spell(given: Given, pointer: string, respelt: ReadonlySet<string>): string | undefined {
  const { value, wanted } = given;
  const items = asItems(given)?.map((item, at) => spell(item, `${pointer}/${at}`, respelt) ?? "null");
  if (items) return `[${items}]`;
  const fields = asFields(given);
  if (fields) {
    const entries = [...fields].flatMap(([name, inner]) => {
      const json = spell(inner, pointerTo(pointer, name), respelt);
      return json === undefined ? [] : [`${JSON.stringify(name)}:${json}`];
    });
    return `{${entries}}`;
  }
  const isRespelt = respelt.has(pointer);
  if (value === null) return isRespelt ? undefined : "null";
  if (value instanceof Date) return String((isRespelt ? asInteger(given, 64) : undefined) ?? toJson(value));
  const isExactNumber = typeof value === "bigint" || wants(wanted, "int", "decimal");
  if (isExactNumber) return isRespelt ? `"${value}"` : String(value).replace(/(\.\d*[1-9])0+$|\.0+$/, "$1");
  return toJson(value);
}
