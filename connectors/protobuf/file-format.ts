import { assert } from "../../core/base/errors.ts";
import type { Format } from "../../core/ports/format.ts";
import { compilePlan } from "../schema-registry/bulk/compile-plan.ts";
import { schemaHeaders } from "../schema-registry/frame.ts";
import type { FileCodec } from "./file-codec.ts";
import { indexedPrefixLength } from "./message-indexes.ts";

export interface ProtobufFileOptions {
  /** A `.proto` file. A relative path starts at the config's folder. */
  readonly file: string | URL;
  /** The type of the values. Its package may be left out if no other type has that name. */
  readonly message: string;
  /** The type of the keys, if they aren't text. */
  readonly keyMessage?: string | undefined;
  /** Folders to look for imports in, before the file's own folder and those above it. */
  readonly importPaths?: readonly (string | URL)[] | undefined;
}

/** The file is read when a project opens, since only then is the config's folder known. */
export function fileFormat(options: ProtobufFileOptions): Format {
  let loaded: FileCodec | undefined;
  const codec = (): FileCodec => {
    assert(loaded, "a format is opened before it is used");
    return loaded;
  };
  return {
    kind: "format",
    get identity() {
      return JSON.stringify(["protobuf", loaded?.fingerprint]);
    },
    async open({ root, stream }) {
      const { FileCodec } = await import("./file-codec.ts");
      const next = new FileCodec(options, root);
      next.checkColumns(stream);
      loaded = next;
      return { close() {} };
    },
    decode: async (messages, context) => codec().decode(messages, context),
    decodeKeys: async (tombstones, context) => codec().decodeKeys(tombstones, context),
    encoder: (stream) => codec().encoder(stream),
    bulk: {
      prefixLength: indexedPrefixLength,
      schemaHeader: schemaHeaders.value,
      plan: async (prefixes, context) => codec().plan(prefixes, context),
      compile: compilePlan,
    },
  };
}
