import protobufjs, { type NamespaceBase, type ReflectionObject, type Root, type Type } from "protobufjs";
import descriptors, { type IFileDescriptorProto } from "protobufjs/ext/descriptor.js";
import { invalid, messageOf } from "../../core/base/errors.ts";
import type { SchemaSource } from "../schema-registry/message-schema.ts";
import { builtInFile } from "./built-in-files.ts";
import { correctDefault, withDefaultsInBytes } from "./defaults.ts";
import { isDescriptor } from "./descriptor-text.ts";
import { isMapEntry, shownName } from "./fields.ts";
import { literally, parseFault, SchemaFault } from "./schema-fault.ts";

/** A `.proto` file with all that it imports. */
export interface ProtoSchema {
  readonly name: string;
  readonly root: Root;
  /** The file's own outermost messages, in its order. */
  readonly messages: readonly Type[];
}

/** It gives the same `name` for one file, whichever path leads to it. */
export type FindImport = (path: string, importer: SchemaSource) => SchemaSource | undefined;

/** Throws a `SchemaFault`. */
export function parseProto(main: SchemaSource, findImport: FindImport): ProtoSchema {
  const root = new protobufjs.Root();
  const sources = new Map([[main.name, main]]);
  const declaredIn = new Map<ReflectionObject, SchemaSource>();
  const missing: MissingImport[] = [];
  // A map's iteration also visits what is added on the way.
  for (const source of sources.values()) {
    for (const path of addFile(root, source)) {
      const imported = builtInFile(path) ?? findImport(path, source);
      if (!imported) missing.push({ path, importer: source });
      else if (!sources.has(imported.name)) sources.set(imported.name, imported);
    }
    for (const declared of everythingIn(root)) if (!declaredIn.has(declared)) declaredIn.set(declared, source);
  }
  // Options are not looked up, so the files that define them, such as a validator's, needn't be there.
  const needed = missing.find(({ importer }) => !/(?:[[,]|\boption)\s*\(/.test(importer.text));
  if (needed) throw importFault(needed);
  for (const [declared, source] of declaredIn) prepare(declared, source, missing[0]);
  resolve(root, main);
  const isOwn = (type: Type): boolean => declaredIn.get(type) === main && !(type.parent instanceof protobufjs.Type);
  return { name: main.name, root, messages: everythingIn(root).filter(isMessage).filter(isOwn) };
}

interface MissingImport {
  readonly path: string;
  readonly importer: SchemaSource;
}

function importFault({ path, importer }: MissingImport): SchemaFault {
  const remedy = 'Put that file under one of the folders above this one, or add its folder to "importPaths".';
  return new SchemaFault(importer, new RegExp(`["']${literally(path)}`), `the import "${path}" is not found`, remedy);
}

/** Adds a file's declarations, and gives its imports. */
function addFile(root: Root, source: SchemaSource): readonly string[] {
  try {
    if (isDescriptor(source)) return addDescriptor(root, Buffer.from(source.text, "base64"));
    const { imports = [], weakImports = [] } = protobufjs.parse(withDefaultsInBytes(source.text), root, {
      keepCase: true,
    });
    return [...imports, ...weakImports];
  } catch (error) {
    throw parseFault(source, error);
  }
}

function addDescriptor(root: Root, bytes: Buffer): readonly string[] {
  const file = descriptors.FileDescriptorProto.decode(bytes) as IFileDescriptorProto;
  const edition = file.syntax === "editions" ? "2023" : file.syntax || "proto2";
  const context = { edition, keepCase: true };
  const namespace = file.package ? root.define(file.package) : root;
  for (const message of file.messageType ?? []) namespace.add(protobufjs.Type.fromDescriptor(message, context));
  for (const values of file.enumType ?? []) namespace.add(protobufjs.Enum.fromDescriptor(values, context));
  return file.dependency ?? [];
}

function everythingIn(namespace: NamespaceBase): ReflectionObject[] {
  const fields = isMessage(namespace) ? namespace.fieldsArray : [];
  const nested = namespace.nestedArray.flatMap((each) => [
    each,
    ...(each instanceof protobufjs.Namespace ? everythingIn(each) : []),
  ]);
  return [...fields, ...nested];
}

function isMessage(declared: unknown): declared is Type {
  return declared instanceof protobufjs.Type;
}

export function messagesIn(type: Type): Type[] {
  return type.nestedArray.filter(isMessage);
}

function prepare(declared: ReflectionObject, source: SchemaSource, missing: MissingImport | undefined): void {
  // Otherwise proto2 would read an enum's unknown number as its default, and bytes that aren't UTF-8 as other text.
  if (declared instanceof protobufjs.Enum) declared.setOption("features.enum_type", "OPEN");
  if (!(declared instanceof protobufjs.Field)) return;
  declared.setOption("features.utf8_validation", "VERIFY");
  correctDefault(declared, source);
  if (declared.type in protobufjs.types.basic || declared.declaringField) return;
  if (declared.parent?.lookup(declared.type, [protobufjs.Type, protobufjs.Enum])) return;
  if (missing) throw importFault(missing);
  const near = new RegExp(String.raw`${literally(declared.type)}\s*>?\s*${literally(declared.name)}\b`);
  const problem = `the field "${declared.name}" has the unknown type "${declared.type}"`;
  throw new SchemaFault(source, near, problem, "Correct its spelling, or import the file that declares it.");
}

function resolve(root: Root, main: SchemaSource): void {
  // An extension of a message that is not there can only declare an option.
  for (const field of root.deferred.slice()) field.parent?.remove(field);
  try {
    root.resolveAll();
  } catch (error) {
    throw new SchemaFault(main, undefined, messageOf(error), "Correct it, so that protoc accepts it.");
  }
}

/** The name may leave out the package, and any outer messages, if that leaves no doubt. */
export function messageNamed({ name: file, root, messages }: ProtoSchema, name: string): Type {
  const all = everythingIn(root).filter(isMessage);
  const suffix = name.startsWith(".") ? name : `.${name}`;
  const exact = all.filter(({ fullName }) => fullName === suffix);
  const similar = all.filter(({ fullName }) => fullName.endsWith(suffix));
  const own = similar.filter((type) => messages.includes(type));
  const [found] = [exact, own, similar].find((types) => types.length === 1) ?? [];
  if (found) return found;
  const listed = (types: readonly Type[]): string => types.map(shownName).join(", ");
  if (similar.length > 1)
    throw invalid(`${file} has several messages called "${name}".`, `Name one of: ${listed(similar)}.`);
  const declared = messages.flatMap((type) => [type, ...everythingIn(type).filter(isMessage)]);
  const choices = listed(declared.filter((type) => !isMapEntry(type)));
  throw invalid(`${file} has no message called "${name}".`, choices ? `Name one of: ${choices}.` : "Declare it there.");
}
