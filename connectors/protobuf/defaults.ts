import protobufjs, { type Field } from "protobufjs";
import type { SchemaSource } from "../schema-registry/message-schema.ts";
import { isDescriptor } from "./descriptor-text.ts";
import { literally } from "./schema-fault.ts";

// A field's declared default, where protobufjs alone would get it wrong.

export function hasDefault(field: Field): boolean {
  return field.getOption("default") !== undefined;
}

/** protobufjs would take a default's bytes for base64. */
export function defaultOf(field: Field): unknown {
  return field.bytes && hasDefault(field)
    ? Buffer.from(String(field.getOption("default")), "latin1")
    : field.typeDefault;
}

/**
 * An escape such as `\303` is a byte, and protobufjs makes a character of it. With the rest of each default spelt in such
 * escapes too, what it parses has one character for each byte.
 */
export function withDefaultsInBytes(text: string): string {
  const escaped = (characters: string): string =>
    [...Buffer.from(characters)].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
  return text.replace(/\bdefault\s*=(?:\s*(?:"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'))+/g, (declaration) =>
    declaration.replace(/((?:\\u[\da-fA-F]{4})+)|\\.|(\P{ASCII}+)/gu, (match, units?: string, plain?: string) => {
      if (units) return escaped(JSON.parse(`"${units}"`));
      return plain ? escaped(plain) : match;
    }),
  );
}

/** A descriptor has a string's default as text and that of bytes in escapes, and a `.proto` file has both as bytes. */
export function correctDefault(field: Field, source: SchemaSource): void {
  const parsed: unknown = field.getOption("default");
  if (typeof parsed === "number") keepExact(field, parsed, source);
  if (typeof parsed !== "string") return;
  if (field.bytes && isDescriptor(source)) field.setOption("default", protobufjs.tokenize.unescape(parsed));
  if (field.type === "string" && !isDescriptor(source))
    field.setOption("default", Buffer.from(parsed, "latin1").toString());
}

/** protobufjs parses a default as a double. */
function keepExact(field: Field, parsed: number, { text }: SchemaSource): void {
  if (!field.long || Number.isSafeInteger(parsed)) return;
  const declaration = String.raw`\b${literally(field.name)}\s*=\s*${field.id}\s*\[[^\]]*\bdefault\s*=\s*(-?)(0x[\da-f]+|[1-9]\d*)`;
  for (const [, sign, digits = ""] of text.matchAll(new RegExp(declaration, "gi")))
    if (Number(digits) === Math.abs(parsed)) field.setOption("default", `${sign}${BigInt(digits)}`);
}
