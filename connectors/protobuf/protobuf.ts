import { z } from "zod";
import { checkOptions, within } from "../../core/base/check-options.ts";
import { invalid } from "../../core/base/errors.ts";
import type { Format } from "../../core/ports/format.ts";
import { type RegistryFormatOptions, registryFormat } from "../schema-registry/registry-format.ts";
import { registryFormatShape } from "../schema-registry/schema-registry.ts";
import { fileFormat, type ProtobufFileOptions } from "./file-format.ts";

export interface ProtobufRegistryOptions extends RegistryFormatOptions {
  /** The type of message that `append` writes. With it, a message of any other type is a reject. */
  readonly message?: string | undefined;
}

const name = z.string().min(1);
const path = z.union([name, z.instanceof(URL)], { error: "expected a path" });
const withRegistry = registryFormatShape.extend({ message: name.optional() });
const withFile = z.strictObject({
  file: path,
  message: z.string({ error: 'expected the name of a message in the file, such as "shop.Order"' }).min(1),
  keyMessage: name.optional(),
  importPaths: z.array(path).optional(),
});

/** Protobuf messages, whose schemas are in a Confluent-compatible registry or in a `.proto` file. */
export function protobuf(options: ProtobufRegistryOptions | ProtobufFileOptions): Format {
  return within("protobuf()", () => {
    const sources = ["registry", "file"].filter((option) => option in Object(options));
    if (sources.length !== 1) {
      throw invalid(
        "It needs either a registry or a file.",
        'Write protobuf({ registry: { url } }), or protobuf({ file: "order.proto", message: "Order" }).',
      );
    }
    checkOptions("file" in options ? withFile : withRegistry, options);
    if ("file" in options) return fileFormat(options);
    return registryFormat(options, { name: "protobuf", type: "PROTOBUF", messageName: options.message });
  });
}
