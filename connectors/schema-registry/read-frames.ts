import { remembered } from "../../core/base/remembered.ts";
import type { ValuePlan } from "../../core/ports/bulk-format.ts";
import { schemasOfBatch } from "./batch-schemas.ts";
import type { Target } from "./bulk/target.ts";
import type { Frame } from "./frame.ts";
import type {
  FindLacked,
  LackedField,
  MessageSchema,
  ParsedSchema,
  ReadPayload,
  SchemaType,
} from "./message-schema.ts";
import type { VersionsFor } from "./subject-history.ts";
import { asUnreadable, Unreadable } from "./unreadable.ts";
import { everything, type Wanted } from "./wanted.ts";
import type { WriterSchemas } from "./writer-schemas.ts";

export type ReadFrame = (
  frame: Frame,
) => { readonly json: string; readonly schema: ParsedSchema } | { readonly reject: string };

export interface Reading {
  readonly schemas: WriterSchemas;
  /** The type that a value's schema must have. A key's may have any. */
  readonly type: SchemaType;
  /** The only type of message that a value may be. */
  readonly messageName?: string | undefined;
  readonly wanted?: Readonly<Record<Frame["part"], Wanted>> | undefined;
  /** These say which subjects the schemas of good messages are under. `subject` is the user's choice for values. */
  readonly topic: string | undefined;
  readonly subject?: string | undefined;
  /** Either of these explains the fields that a value's writer lacks. */
  readonly versionsFor?: VersionsFor | undefined;
  readonly readerSchema?: ParsedSchema | undefined;
  readonly signal: AbortSignal | undefined;
}

/** A schema as one batch uses it, with a reader for each of its types of message that the batch has. */
interface Prepared {
  readonly schema: ParsedSchema;
  readonly readers: Map<MessageSchema, Resolved | Unreadable>;
}

/** The two ways to read a type of message. They explain the fields that its writer lacks by the same versions. */
interface Resolved {
  readonly read: ReadPayload;
  plan(target: Target): ValuePlan["payload"];
}

/** Gives a frame's schema, its payload and the ways to read that, or throws `Unreadable`. */
export type OpenFrame = (frame: Frame) => {
  readonly schema: ParsedSchema;
  readonly payload: Buffer;
  readonly resolved: Resolved;
};

/** Fetches the schemas that these frames need, each once, and gives the function that reads any of the frames. */
export async function frameReader(frames: readonly (Frame | undefined)[], reading: Reading): Promise<ReadFrame> {
  const open = await frameOpener(frames, reading);
  return (frame) => {
    try {
      const { schema, payload, resolved } = open(frame);
      return { json: resolved.read(payload), schema };
    } catch (error) {
      return { reject: `The ${frame.part} can't be read with ${frame.name}: ${asUnreadable(error).message}.` };
    }
  };
}

export async function frameOpener(frames: readonly (Frame | undefined)[], reading: Reading): Promise<OpenFrame> {
  const found = { value: await prepare(frames, "value", reading), key: await prepare(frames, "key", reading) };
  for (const frame of frames) {
    const prepared = frame && found[frame.part].get(frame.path);
    if (!prepared || prepared instanceof Unreadable) continue;
    const message = messageOf(prepared.schema, frame);
    if (message && !prepared.readers.has(message))
      prepared.readers.set(message, await readerFor(message, frame.part, reading).catch(asUnreadable));
  }
  return (frame) => {
    const { schema, readers } = orThrow(found[frame.part].get(frame.path));
    const { message, payload } = schema.messageIn(frame);
    return { schema, payload, resolved: orThrow(readers.get(message)) };
  };
}

/** The schemas that one part of the messages names, by their paths. */
async function prepare(
  frames: readonly (Frame | undefined)[],
  part: Frame["part"],
  { schemas, type, topic, subject, signal }: Reading,
): Promise<Map<string, Prepared | Unreadable>> {
  const ofPart = frames.filter((frame): frame is Frame => frame?.part === part);
  const ownSubject = (part === "value" ? subject : undefined) ?? (topic && `${topic}-${part}`);
  const found = await schemasOfBatch(ofPart, {
    schemas,
    expected: part === "value" ? type : undefined,
    ownSubject,
    signal,
  });
  return new Map(
    [...found].map(([path, schema]) => [path, schema instanceof Unreadable ? schema : { schema, readers: new Map() }]),
  );
}

/** A frame that names no message is rejected when it is read. */
function messageOf(schema: ParsedSchema, frame: Frame): MessageSchema | undefined {
  try {
    return schema.messageIn(frame).message;
  } catch (error) {
    asUnreadable(error);
    return undefined;
  }
}

const readersOf = remembered((_: MessageSchema) => new WeakMap<Wanted, Resolved>());

/** Compiling shows which fields the writer lacks. It is done again once the versions that may explain them are at hand. */
async function readerFor(message: MessageSchema, part: Frame["part"], reading: Reading): Promise<Resolved> {
  const { messageName } = reading;
  if (
    part === "value" &&
    messageName !== undefined &&
    !`.${message.name}`.endsWith(`.${messageName.replace(/^\./, "")}`)
  )
    throw new Unreadable(`it is a ${message.name}, and the stream's "message" is ${messageName}`);
  const wanted = reading.wanted?.[part] ?? everything;
  const cached = readersOf(message).get(wanted);
  if (cached) return cached;
  const versionsFor = part === "value" ? reading.versionsFor : undefined;
  const versions = new Map<string, readonly ParsedSchema[]>();
  const amongVersions: FindLacked = (field, search) => search(versions.get(JSON.stringify(field)) ?? []);
  for (;;) {
    const unexplained: LackedField[] = [];
    const findLacked: FindLacked = (field, search) => {
      const found = amongVersions(field, search);
      if (found === undefined) unexplained.push(field);
      return found;
    };
    const readerSchema = part === "value" ? reading.readerSchema : undefined;
    const resolved: Resolved = {
      read: message.reader(wanted, findLacked, readerSchema),
      plan: remembered((target: Target) => message.plan(target, amongVersions, readerSchema)),
    };
    const unsought = unexplained.filter((field) => !versions.has(JSON.stringify(field)));
    if (!versionsFor || unsought.length === 0) {
      // A version that explains a needed field may yet be registered, so the next batch looks again.
      if (!versionsFor || unexplained.every(({ isNullable }) => isNullable)) readersOf(message).set(wanted, resolved);
      return resolved;
    }
    for (const field of unsought) versions.set(JSON.stringify(field), await versionsFor(field, message.name));
  }
}

function orThrow<T>(result: T | Unreadable | undefined): T {
  if (result instanceof Unreadable) throw result;
  return result as T;
}
