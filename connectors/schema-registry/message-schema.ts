import type { ValuePlan } from "../../core/ports/bulk-format.ts";
import type { Target } from "./bulk/target.ts";
import type { Frame } from "./frame.ts";
import type { Wanted } from "./wanted.ts";

/** As a registry names them. */
export type SchemaType = "AVRO" | "JSON" | "PROTOBUF";

/** The text of a schema, and the name by which another refers to it. */
export interface SchemaSource {
  readonly name: string;
  readonly text: string;
}

/** A parsed schema. One of Protobuf has many types of message, and the others have one. */
export interface ParsedSchema {
  readonly type: SchemaType;
  /** The type of message that a frame has, and its bytes. */
  messageIn(frame: Frame): { readonly message: MessageSchema; readonly payload: Buffer };
  /** The type of message that rows are written as. `name` is the user's choice. */
  messageToWrite(wanted: Wanted, name: string | undefined): MessageSchema;
}

/** Turns bytes into JSON, or throws `Unreadable`. */
export type ReadPayload = (payload: Buffer) => string;

/** Turns a value into all that follows a schema's id in a frame, or throws `invalid`. */
export type WritePayload = (value: unknown) => Uint8Array;

export interface MessageSchema {
  /** With its namespace or package. */
  readonly name: string;
  /** Undefined if it is one value, such as a string. */
  readonly fieldNames: readonly string[] | undefined;
  /** A `readerSchema` takes the place of the versions that `findLacked` searches. */
  reader(wanted: Wanted, findLacked: FindLacked, readerSchema?: ParsedSchema): ReadPayload;
  /** How a bulk read gets the rows that the JSON of `reader` would give. It throws `Unusual` if there is no way. */
  plan(target: Target, findLacked: FindLacked, readerSchema?: ParsedSchema): ValuePlan["payload"];
  writer(wanted: Wanted): Promise<WritePayload> | WritePayload;
}

/** A field that a column reads, and that a writer's record or message doesn't have. */
export interface LackedField {
  /** The full name of that record or message. */
  readonly owner: string;
  readonly name: string;
  readonly isNullable: boolean;
}

/** Calls `search` with the other versions of the schema that may explain the field, oldest first. */
export type FindLacked = <Found>(
  field: LackedField,
  search: (versions: readonly ParsedSchema[]) => Found | undefined,
) => Found | undefined;

export const inNoVersions: FindLacked = (_, search) => search([]);
