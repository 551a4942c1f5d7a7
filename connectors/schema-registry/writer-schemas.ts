import { utf8Of } from "./avro-cursor.ts";
import { type AvroSchema, avroReader, parseAvro } from "./avro-reader.ts";
import type { Frame } from "./frame.ts";
import { registryLimits } from "./limits.ts";
import type { Registered, RegistryClient } from "./registry-client.ts";
import { Unreadable } from "./unreadable.ts";

export interface WriterSchema {
  /** As the registry names it: AVRO, JSON or PROTOBUF. */
  readonly type: string;
  readonly avro?: AvroSchema;
  toJson(payload: Buffer): string;
}

/** A registered schema never changes, so it is kept. A failure is not: the schema may yet be registered. */
export class WriterSchemas {
  readonly #client: RegistryClient;
  readonly #cached = new Map<string, WriterSchema>();

  constructor(client: RegistryClient) {
    this.#client = client;
  }

  async of({ path, name }: Frame, signal: AbortSignal | undefined): Promise<WriterSchema> {
    const schema = this.#cached.get(path) ?? (await this.#compile(await this.#client.get(path, name, signal), signal));
    this.#cached.set(path, schema);
    const [oldest = ""] = this.#cached.keys();
    if (this.#cached.size > registryLimits.schemasCachedMax) this.#cached.delete(oldest);
    return schema;
  }

  async #compile(registered: Registered, signal: AbortSignal | undefined): Promise<WriterSchema> {
    const type = registered.schemaType ?? "AVRO";
    if (type === "JSON") return { type, toJson: utf8Of };
    if (type !== "AVRO") throw new Unreadable(`its schema is ${type}, which needs a decoder() of your own`);
    // Two subjects may hold the same schema, and its names can be defined only once.
    const texts = new Set(await this.#withReferences(registered, new Set(), signal));
    const avro = await parseAvro([...texts]);
    return { type, avro, toJson: avroReader(avro) };
  }

  async #withReferences(registered: Registered, seen: Set<string>, signal: AbortSignal | undefined): Promise<string[]> {
    const texts: string[] = [];
    for (const { subject, version } of registered.references ?? []) {
      const path = `/subjects/${encodeURIComponent(subject)}/versions/${version}?deleted=true`;
      if (seen.has(path)) continue;
      if (seen.add(path).size > registryLimits.referencesMax)
        throw new Unreadable(`its schema refers to over ${registryLimits.referencesMax} others`);
      const referred = await this.#client.get(path, `version ${version} of subject "${subject}"`, signal);
      texts.push(...(await this.#withReferences(referred, seen, signal)));
    }
    return [...texts, registered.schema];
  }
}
