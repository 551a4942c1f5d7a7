import type { DuckDBListValue } from "@duckdb/node-api";
import type { Offsets } from "../../catalog/offsets.ts";
import { erasedValuesOf, recordPurged } from "../../catalog/stream/erased-values.ts";
import { streamIn } from "../../catalog/stream/read.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { StorageTask } from "../tasks/task.ts";
import { findErased, matcherOf } from "./find-erased.ts";
import { contentsOfLog, inLogParts } from "./log-parts.ts";

/**
 * Overwrites the messages that have an erased value, in a log that we own: those at some offsets, or else all that it has,
 * read or not, and whatever it has left of the ones that were trimmed.
 */
export async function purgeLog(task: StorageTask, stream: StreamSpec, offsets?: Offsets): Promise<void> {
  const log = await task.logOf(stream);
  const snapshot = await task.snapshot();
  const values = erasedValuesOf(snapshot, stream.name);
  if (!values) return;
  if (log.erase) {
    const matcher = await matcherOf(task, values);
    const contents = await contentsOfLog(task, stream, streamIn(snapshot, stream.name));
    await inLogParts(task, stream, contents.entry, offsets ?? contents.offsets, async (part) => {
      const found = await findErased(task, stream, matcher, part);
      for (const [partition, list] of await task.sql.rows(
        `SELECT _partition, list(_offset) FROM ${found.name} GROUP BY 1`,
      ))
        await log.erase?.(
          stream.topic,
          contents.topicId,
          Number(partition),
          (list as DuckDBListValue).items.map(Number),
        );
    });
    await log.scrub?.(offsets ? "erased" : "all");
  }
  if (offsets) await task.catalog.commit((draft) => recordPurged(draft, stream.name, offsets));
}
