import { writeFile } from "node:fs/promises";
import { ContinuumError, invalid } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Log, RecordWriter } from "../../ports/log.ts";
import type { SqlTask } from "../../storage/tasks/task.ts";
import { readJson } from "./read-json.ts";
import type { Records } from "./records.ts";

/** The values of the newest messages in each of a topic's partitions. */
export async function sampleTopic(task: SqlTask, log: Log, topic: string): Promise<Records> {
  const state = await log.describe(topic);
  if (!state) throw invalid(`There is no topic "${topic}" in ${log.label}.`, "Check its name.");
  const partitions = state.partitions.flatMap((it) => ("unreachable" in it || it.stable === it.start ? [] : [it]));
  const values: Buffer[] = [];
  for (const { partition, start, stable: to } of partitions) {
    let room = limits.sampleBytesMax / partitions.length;
    const into: RecordWriter = {
      get full() {
        return room <= 0;
      },
      add(_offset, _loggedAt, bytes, _keyStart, _keyLength, at, length) {
        if (length <= 0 || length > limits.recordBytesMax) return;
        values.push(Buffer.from(bytes.subarray(at, at + length)));
        room -= length;
      },
    };
    const from = Math.max(start, to - Math.ceil(limits.sampleRecordsMax / partitions.length));
    await log.read({ topic, topicId: state.id, partition, from, to, signal: task.signal }, into);
  }
  if (values.length === 0) {
    const [down] = state.partitions.flatMap((it) => ("unreachable" in it ? [it.unreachable] : []));
    if (down)
      throw new ContinuumError("unavailable", {
        problem: `Topic "${topic}" can't be read: ${down}.`,
        remedy: "Try again.",
      });
    throw invalid(
      `Topic "${topic}" has no messages to learn from.`,
      "Send it some, or give a file of them with --file.",
    );
  }
  const texts = values.filter((value) => !value.includes(0)).map((value) => value.toString().replace(/[\r\n]/g, " "));
  const objects = texts.filter((text) => /^\s*\{/.test(text));
  if (2 * objects.length < values.length) {
    const framed = values.some((value) => value[0] === 0);
    throw invalid(
      `The messages of topic "${topic}" are not JSON objects${framed ? ", and look framed for a schema registry" : ""}.`,
      'Run "continuum init" alone, and give the stream its columns and a "format".',
    );
  }
  const path = task.newPath(".txt");
  await writeFile(path, `${objects.join("\n")}\n`);
  return readJson(task.sql, path, "lines");
}
