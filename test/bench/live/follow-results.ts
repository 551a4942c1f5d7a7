import { decodeHeaders } from "../../../core/ports/headers.ts";
import { adoptTopics, connectLog } from "../topics.ts";

/** Gives each committed row of a sink's topic as it comes, until `signal` aborts. Every engine is read by this. */
export async function followResults(topic, onRow, signal) {
  const log = await connectLog();
  const writer = rowWriter(onRow);
  const next = new Map();
  try {
    while (!signal.aborted) {
      const { id: topicId, partitions } = await log.describe(topic);
      const reads = partitions.map(async ({ partition, stable }) => {
        const from = next.get(partition) ?? 0;
        if (stable > from) await log.read({ topic, topicId, partition, from, to: stable }, writer);
        next.set(partition, Math.max(from, stable));
      });
      await Promise.all(reads);
      if (log.follow) {
        for await (const news of log.follow({ topic, topicId, from: new Map(next), signal })) {
          for (const each of news) next.set(each.partition, each.readInto(writer));
        }
      } else {
        await log.wait(topic, next, 500, signal);
      }
    }
  } finally {
    await log.close();
  }
}

function rowWriter(onRow) {
  let isFirst = true;
  return {
    full: false,
    add(_offset, _at, bytes, _keyStart, _keyLength, start, length, headersStart, headersLength) {
      if (isFirst && headersLength > 0) adoptCursorTopic(bytes.subarray(headersStart, headersStart + headersLength));
      isFirst = false;
      if (length > 0) onRow(JSON.parse(Buffer.from(bytes.buffer, bytes.byteOffset + start, length).toString()));
    },
  };
}

/** Our sink keeps its cursor in a topic that is named after a header of its records. That must be deleted too. */
function adoptCursorTopic(headerBytes) {
  for (const [name, value] of decodeHeaders(headerBytes)) {
    if (name === "continuum-sink") adoptTopics([`${name}-${Buffer.from(value)}`]);
  }
}
