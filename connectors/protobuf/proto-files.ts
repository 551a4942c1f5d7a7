import { readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { legacyHookDecode } from "@exodus/bytes/encoding.js";
import { invalid, messageOf } from "../../core/base/errors.ts";
import type { SchemaSource } from "../schema-registry/message-schema.ts";
import { type ProtoSchema, parseProto } from "./proto-schema.ts";
import { SchemaFault } from "./schema-fault.ts";

/** Reads a `.proto` file and its imports. Relative paths start at `root`, and so do the names in errors. */
export function loadProtoFile(file: string | URL, importPaths: readonly (string | URL)[], root: string): ProtoSchema {
  const absolute = (path: string | URL): string => resolve(root, path instanceof URL ? fileURLToPath(path) : path);
  const main = absolute(file);
  if (!isFile(main))
    throw invalid(`There is no file at ${main}.`, 'Check "file". A relative path starts at the config\'s folder.');
  const realRoot = realpathSync(root);
  const read = (path: string): SchemaSource => ({ name: relative(realRoot, realpathSync(path)), text: textOf(path) });
  try {
    return parseProto(read(main), (path, importer) => {
      const beside = dirname(resolve(realRoot, importer.name));
      const folders = [...importPaths.map(absolute), beside, ...foldersAbove(main), root];
      const found = folders.map((folder) => resolve(folder, path)).find(isFile);
      return found === undefined ? undefined : read(found);
    });
  } catch (error) {
    throw error instanceof SchemaFault ? invalid(`${error.message}.`, error.remedy) : error;
  }
}

/** An import's path starts at the top of a tree of files, and any of these may be that top. */
function foldersAbove(path: string): string[] {
  const folder = dirname(path);
  return folder === path ? [] : [folder, ...foldersAbove(folder)];
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** A byte-order mark decides the encoding, which is otherwise UTF-8. */
function textOf(path: string): string {
  let text: string;
  try {
    text = legacyHookDecode(readFileSync(path), "utf-8");
  } catch (error) {
    throw invalid(`${path} can't be read: ${messageOf(error)}.`, "Check its permissions.");
  }
  if (text.includes("\0"))
    throw invalid(`${path} is not UTF-8 text.`, "Give the .proto file's source, saved as UTF-8.");
  return text.replace(/\r\n?/g, "\n");
}
