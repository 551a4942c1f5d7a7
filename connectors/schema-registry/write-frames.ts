import { within } from "../../core/base/check-options.ts";
import { invalid } from "../../core/base/errors.ts";
import { parseJsonExactly } from "../../core/base/schema/values.ts";
import type { Encode, StreamLayout } from "../../core/ports/format.ts";
import { framed } from "./frame.ts";
import type { MessageSchema, SchemaType, WritePayload } from "./message-schema.ts";
import { versionPath } from "./registry-client.ts";
import { Unreadable } from "./unreadable.ts";
import { type Wanted, wantedBy, wantedFields } from "./wanted.ts";
import type { WriterSchemas } from "./writer-schemas.ts";

export interface Writing {
  readonly schemas: WriterSchemas;
  readonly type: SchemaType;
  readonly subject: string | undefined;
  readonly messageName: string | undefined;
  readonly signal: AbortSignal | undefined;
}

/** Writes with the latest version of the topic's subjects. It registers nothing: a schema belongs to its producers. */
export async function frameEncoder(stream: StreamLayout, writing: Writing): Promise<Encode> {
  const wanted = wantedBy(stream);
  const subject = writing.subject ?? `${stream.topic}-value`;
  const writeValue = await latestWriter(subject, writing, writing.type, wanted.value, (message) =>
    message.writer(wanted.value),
  );
  if (!writeValue) {
    throw invalid(
      `The schema registry has no subject "${subject}", so there is no schema to write with.`,
      'Register the schema first, or name its subject with the format\'s "subject" option.',
    );
  }
  const forKeys = { ...writing, messageName: undefined };
  const writeKey = await latestWriter(`${stream.topic}-key`, forKeys, undefined, wanted.key, (message) =>
    keyWriter(message, wanted.key),
  );
  return encoderOf(writeValue, writeKey);
}

/** With no `writeKey`, keys stay text. */
export function encoderOf(writeValue: WritePayload, writeKey: WritePayload | undefined): Encode {
  return ({ value, key }) => {
    const hasKey = writeKey && key !== null && key !== undefined;
    return { value: writeValue(value), ...(hasKey && { key: within("Its key", () => writeKey(key)) }) };
  };
}

async function latestWriter(
  subject: string,
  { schemas, messageName, signal }: Writing,
  type: SchemaType | undefined,
  wanted: Wanted,
  writerOf: (message: MessageSchema) => Promise<WritePayload> | WritePayload,
): Promise<WritePayload | undefined> {
  const registered = await schemas.client.find(versionPath(subject, "latest", false), `subject "${subject}"`, signal);
  if (!registered) return undefined;
  const { id, ruleSet } = registered;
  const unusable = (reason: string): Error =>
    invalid(
      `Subject "${subject}" can't be written with: ${reason}.`,
      "Check that it is this topic's subject, or write to the topic with your own producer.",
    );
  if (typeof id !== "number") throw unusable("the registry gives no id for it");
  // A rule may encrypt fields, which consumers would then fail to decrypt.
  if (ruleSet?.domainRules?.length || ruleSet?.encodingRules?.length)
    throw unusable("it has rules, which only Confluent's serializers apply");
  const schema = await schemas.parse(registered, type, signal).catch((error: unknown) => {
    throw error instanceof Unreadable ? unusable(error.message) : error;
  });
  const write = await writerOf(schema.messageToWrite(wanted, messageName));
  return (value) => framed(id, write(value));
}

/** A key of one column may be one value in a row and a record in the schema, or the other way round. */
export async function keyWriter(message: MessageSchema, wanted: Wanted): Promise<WritePayload> {
  const { fieldNames } = message;
  const write = await message.writer(fieldNames ? wanted : [...wantedFields(wanted).values(), wanted].flat());
  return (given) => {
    const key = fieldNames && typeof given === "string" ? (objectIn(given) ?? given) : given;
    const values = typeof key === "object" && !(key instanceof Date) ? Object.values(key ?? {}) : undefined;
    if (!fieldNames) return write(values?.length === 1 ? values[0] : key);
    return write(!values && fieldNames.length === 1 ? { [fieldNames[0] ?? ""]: key } : key);
  };
}

/** A column that reads the whole of a record has it as JSON. */
function objectIn(text: string): unknown {
  try {
    return text.startsWith("{") ? parseJsonExactly(text) : undefined;
  } catch {
    return undefined;
  }
}
