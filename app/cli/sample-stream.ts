import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { kafka } from "../../connectors/kafka/kafka.ts";
import { encodingNamed } from "../../core/admin/import/encoding.ts";
import { sampleTable } from "../../core/admin/import/iceberg/read-table.ts";
import { inferStream } from "../../core/admin/import/infer-stream.ts";
import { timeColumnOf } from "../../core/admin/import/match-columns.ts";
import { readFile, type TextOptions } from "../../core/admin/import/read-file.ts";
import { withFileName } from "../../core/admin/import/reading-errors.ts";
import { sampleTopic } from "../../core/admin/import/sample-topic.ts";
import { assert } from "../../core/base/errors.ts";
import { limits } from "../../core/base/limits.ts";
import type { ConnectContext } from "../../core/ports/connector.ts";
import type { Store } from "../../core/ports/store.ts";
import type { StorageTask } from "../../core/storage/tasks/task.ts";
import type { Config } from "../config.ts";
import { openRuntime } from "../open-runtime.ts";
import { withInputs } from "../operations/ingest.ts";
import type { SampledStream } from "./sampled-config.ts";

type FileSource = TextOptions & { readonly file: string };
export type SampleSource = FileSource | { readonly topic: string; readonly brokers: readonly string[] };

/** Learns a stream from its data, in a folder that it then removes. `existing` lends its log and its S3 settings. */
export async function sampleStream(
  source: SampleSource,
  existing: Pick<Config, "log" | "store">,
  signal: AbortSignal,
): Promise<SampledStream> {
  const directory = await mkdtemp(join(tmpdir(), "continuum-sample-"));
  try {
    const settings = {
      memoryBytes: limits.memoryBytesDefault,
      cacheBytes: limits.cacheBytesDefault,
    };
    const store = "file" in source && /^s3a?:/.test(source.file) ? existing.store : undefined;
    const runtime = await openRuntime({ directory, store }, settings, { root: directory });
    const sample = (task: StorageTask): Promise<SampledStream> =>
      "file" in source
        ? fromFile(task, runtime.store, source)
        : fromTopic(task, runtime, source.topic, existing.log ?? kafka({ brokers: [...source.brokers] }));
    return await runtime.tasks.run(signal, sample).finally(() => runtime.close());
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}

async function fromFile(
  task: StorageTask,
  store: Store,
  { file: given, ...options }: FileSource,
): Promise<SampledStream> {
  if (options.encoding !== undefined) await encodingNamed(options.encoding);
  return withInputs(task, store, [given], async (inputs) => {
    // A lake's last file is its newest, and has any columns that were added over time.
    const input = inputs.at(-1);
    assert(input, "an input has a file");
    const inferred = await withFileName(input.name, async () => {
      const records =
        "scan" in input
          ? await sampleTable(task, input)
          : await readFile(task, input, await input.fetch(task.newPath(".data")), [], options);
      const stream = await inferStream(task.sql, records, "file");
      const time = timeColumnOf(stream);
      if (time) await records.refuseStrayQuotes?.(time);
      return stream;
    });
    return { ...inferred, name: nameFrom(basename(resolve(given)).replace(/(\.\w+)+$/, "")), topic: undefined };
  });
}

async function fromTopic(
  task: StorageTask,
  context: ConnectContext,
  topic: string,
  connector: NonNullable<Config["log"]>,
): Promise<SampledStream> {
  const log = await connector.connect(context);
  const records = await sampleTopic(task, log, topic).finally(() => log.close());
  return { ...(await inferStream(task.sql, records, "topic")), name: nameFrom(topic), topic };
}

/** Short enough to leave room for the job's name. */
function nameFrom(text: string): string {
  return (
    text
      .replace(/[^\w.-]+/g, "-")
      .replace(/^[_.-]+|[.-]+$/g, "")
      .slice(0, limits.nameLengthMax - 10) || "events"
  );
}
