import protobufjs, { type Field, type Type } from "protobufjs";
import { remembered } from "../../core/base/remembered.ts";
import { registryLimits } from "../schema-registry/limits.ts";
import { decimalText, floatJson, isoJson, scaledText } from "../schema-registry/scalar-json.ts";
import { Unreadable } from "../schema-registry/unreadable.ts";
import { everything, type Wanted, wantedFields, wants, wantsWhole } from "../schema-registry/wanted.ts";
import { decodeMessage } from "./decode-message.ts";
import { type Message, shownName } from "./fields.ts";
import { bytesOf, integerOf, type ToJson } from "./scalars.ts";

/** How the types that hold other values have those compiled. */
export interface Compiler {
  field(field: Field, wanted: Wanted): (message: Message, depth: number) => string | undefined;
  /** For the contents of an `Any`. It is called while messages are read, so it searches no other version for a field. */
  packed(type: Type, wanted: Wanted): ToJson;
  /** The same, but always an object, even for a type such as a decimal that is otherwise read as one value. */
  packedFields(type: Type, wanted: Wanted): ToJson;
}

export function isWrapper({ fullName }: Type): boolean {
  return /^\.google\.(?:protobuf\.(?:Double|Float|U?Int(?:32|64)|Bool|String|Bytes)Value|type\.Decimal)$/.test(
    fullName,
  );
}

/** Whether it is a Struct, a Value or a ListValue, which together hold any JSON. */
export function holdsJson({ fullName }: Type): boolean {
  return /^\.google\.protobuf\.(?:Struct|Value|ListValue)$/.test(fullName);
}

/** Undefined for a type that is read as its fields, as any type is if the columns name only those. */
export function wellKnownJson(type: Type, wanted: Wanted, compiler: Compiler): ToJson | undefined {
  if (holdsJson(type)) return (message) => structuredJson(type.name, message as Message);
  if (type.fullName === ".google.protobuf.Any") return anyJson(type, wanted, compiler);
  if (!wantsWhole(wanted)) return undefined;
  const json = oneValueJson(type, wanted, compiler);
  const [inner] = wantedFields(wanted).keys();
  if (!json || inner === undefined) return json;
  const remedy =
    type.fullName === ".google.type.Money"
      ? `read its amount with .from(FIELD, "${amountField}")`
      : "have all of them read it in one way";
  throw new Unreadable(`a column reads a ${shownName(type)} as one value, and another reads its "${inner}": ${remedy}`);
}

/** A `Money` can be read as if it had this field, so that another column can read its currency. */
const amountField = "amount";

export function isAmountOf({ fullName }: Type, name: string): boolean {
  return fullName === ".google.type.Money" && name === amountField;
}

export function amountJson(money: Message): string {
  return `"${trimmed(nanosIn(money, "units"), 9)}"`;
}

function oneValueJson(type: Type, wanted: Wanted, compiler: Compiler): ToJson | undefined {
  const firstField = (): ToJson => {
    const json = compiler.field(type.fieldsById[1] as Field, wanted);
    return (message, depth) => json(message as Message, depth) ?? "null";
  };
  if (isWrapper(type)) return firstField();
  if (type.fullName === ".google.protobuf.FieldMask" && wants(wanted, "list")) return firstField();
  const json = singleValueJson(type.fullName, wanted);
  return json && ((message) => json(message as Message));
}

function singleValueJson(fullName: string, wanted: Wanted): ((message: Message) => string) | undefined {
  switch (fullName) {
    case ".google.protobuf.Timestamp":
      return timestampJson;
    case ".google.protobuf.Duration":
      if (wants(wanted, "int", "bigint")) return (duration) => String(nanosIn(duration, "seconds") / 1_000_000n);
      if (wants(wanted, "float", "decimal")) return (duration) => `"${trimmed(nanosIn(duration, "seconds"), 6)}"`;
      return (duration) => `"${trimmed(nanosIn(duration, "seconds"), 9)}s"`;
    case ".google.protobuf.FieldMask":
      return ({ paths }) => JSON.stringify(String(paths ?? ""));
    case ".confluent.type.Decimal":
      return confluentDecimalJson;
    case ".google.type.Money":
      return wants(wanted, "decimal") ? amountJson : undefined;
    case ".google.type.Date":
      return wants(wanted, "timestamp", "string") ? dateJson : undefined;
    default:
      return undefined;
  }
}

function nanosIn(message: Message, whole: string): bigint {
  return BigInt(integerOf(message[whole])) * 1_000_000_000n + BigInt(integerOf(message.nanos));
}

function trimmed(units: bigint, places: number): string {
  return scaledText(units, places).replace(/\.?0+$/, "");
}

function timestampJson(timestamp: Message): string {
  const nanos = Number(timestamp.nanos ?? 0);
  if (nanos < 0 || nanos > 999_999_999) return `"a timestamp with ${nanos} nanoseconds"`;
  const fraction = nanos === 0 ? "" : `.${String(nanos).padStart(9, "0")}`.replace(/(?:000)+$/, "");
  return isoJson(Number(integerOf(timestamp.seconds)) * 1000, (iso) => `${iso.slice(0, 19)}${fraction}Z`);
}

function dateJson({ year = 0, month = 0, day = 0 }: Message): string {
  return `"${String(year).padStart(4, "0")}-${String(month).padStart(2, "0")}-${String(day).padStart(2, "0")}"`;
}

function confluentDecimalJson(decimal: Message): string {
  const scale = Number(decimal.scale ?? 0);
  if (Math.abs(scale) > registryLimits.jsonLengthFree) throw new Unreadable(`a decimal has the scale ${scale}`);
  const bytes = bytesOf(decimal.value);
  return `"${bytes.length === 0 ? "0" : decimalText(bytes, scale)}"`;
}

function structuredJson(name: string, message: Message): string {
  if (name === "ListValue")
    return `[${((message.values ?? []) as Message[]).map((item) => structuredJson("Value", item))}]`;
  if (name === "Struct") {
    const entries = Object.entries((message.fields ?? {}) as Record<string, Message>);
    return `{${entries.map(([key, value]) => `${JSON.stringify(key)}:${structuredJson("Value", value)}`)}}`;
  }
  const value = message[String(message.kind)];
  if (message.kind === "struct_value") return structuredJson("Struct", value as Message);
  if (message.kind === "list_value") return structuredJson("ListValue", value as Message);
  if (message.kind === "number_value") return floatJson(value as number);
  return message.kind === "string_value" || message.kind === "bool_value" ? JSON.stringify(value) : "null";
}

/** More than any package and its nested messages have. */
const namePartsMax = 256;

/** The type that an `Any` names, if the schema has it. */
export function packedType(any: Type, url: string): Type | undefined {
  const name = url.slice(url.lastIndexOf("/") + 1);
  // protobufjs's own `lookup` remembers every name that it doesn't find, and these come from messages.
  let found: unknown = any.root;
  for (const step of name.split(".", namePartsMax))
    found = found instanceof protobufjs.Namespace ? found.get(step) : undefined;
  return found instanceof protobufjs.Type && found.fullName === `.${name}` ? found : undefined;
}

/** Whether an `Any` has a message of this type under "value", and not as fields beside "@type". */
export function isPackedAsValue(type: Type): boolean {
  return (
    type.fullName.startsWith(".google.protobuf.") && (isWrapper(type) || holdsJson(type) || ownJson.test(type.name))
  );
}

const ownJson = /^(?:Any|Timestamp|Duration|FieldMask)$/;

/** As Protobuf's own JSON has it. One whose type the schema lacks has its bytes under "value". */
function anyJson(any: Type, wanted: Wanted, compiler: Compiler): ToJson | undefined {
  if (wantsRawAny(wanted)) return undefined;
  const contentsOf = remembered((type: Type): ToJson => {
    if (isPackedAsValue(type)) {
      const json = compiler.packed(type, wantedFields(wanted).get("value") ?? everything);
      return (message, depth) => `{"value":${json(message, depth)}}`;
    }
    return compiler.packedFields(type, wanted);
  });
  return (value, depth) => {
    const message = value as Message;
    const url = String(message.type_url ?? "");
    const bytes = bytesOf(message.value);
    const type = packedType(any, url);
    const contents = type
      ? contentsOf(type)(decodeMessage(type, bytes), depth)
      : `{"value":"${bytes.toString("base64")}"}`;
    return `{"@type":${JSON.stringify(url)}${contents === "{}" ? "" : ","}${contents.slice(1)}`;
  };
}

/** Whether the columns read an `Any` as its own two fields. */
function wantsRawAny(wanted: Wanted): boolean {
  return ["type_url", "typeUrl"].some((name) => wantedFields(wanted).has(name));
}
