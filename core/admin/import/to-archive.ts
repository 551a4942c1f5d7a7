import { limits } from "../../base/limits.ts";
import { allTime } from "../../base/time/ranges.ts";
import { partitionKeyOf, offsetsOf } from "../../catalog/offsets.ts";
import { type MeasuredSpan, progressBy, progressionOf } from "../../catalog/streams/confirmed-time.ts";
import type { Batch, Segment, Source } from "../../catalog/streams/entries.ts";
import { streamIn, updateStream } from "../../catalog/streams/read.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import { decoderOf } from "../../plan/stream-spec.ts";
import { contentsOf, listSegment, writeSegment } from "../../storage/archive/write-segment.ts";
import { measure } from "../../storage/source/measure.ts";
import { reportJump } from "../../storage/source/report-jump.ts";
import type { Task } from "../../storage/task.ts";
import type { Destination } from "./destination.ts";

/** An import is a source of its own. Its id is taken first, since every record that it writes carries it. */
export async function toArchive(task: Task, stream: StreamSpec): Promise<Destination> {
  const { catalog, clock, host } = task.runtime;
  const { result: source } = await catalog.commit((draft): Source => {
    const { sources } = streamIn(draft, stream.name);
    const added = { id: sources.length + 1, kind: "import" as const, identity: task.id };
    updateStream(draft, stream.name, () => ({ sources: [...sources, added] }));
    return added;
  });
  const lane = partitionKeyOf(source.id, 0);
  const onTimeUntil = clock.now() + limits.futureMs + 1;
  const segments: Segment[] = [];
  const measuredSpans: MeasuredSpan[] = [];
  let end = 0;
  let newest = allTime.from;

  return {
    source: source.id,
    async take({ decoded, from, to, bytes }) {
      const { spans, ...measured } = await measure(task.sql, stream, decoded.table, [{ lane, from, to, onTimeUntil }]);
      const batch: Batch = {
        id: host.newId(),
        offsets: offsetsOf([{ lane, from, to }]),
        ...measured,
        bytes,
        readFrom: 0,
        readTo: 0,
        decoder: decoderOf(stream),
      };
      segments.push(await writeSegment(task, stream, contentsOf(stream, decoded, batch, [source])));
      measuredSpans.push(...spans);
      end = to;
      newest = Math.max(newest, ...spans.map((span) => span.newest));
    },
    async commit(check, note) {
      if (segments.length === 0) return;
      const { result: before, snapshot } = await catalog.commit((draft) => {
        check(draft);
        const before = streamIn(draft, stream.name);
        const progression = progressBy(progressionOf(draft, stream.name), measuredSpans);
        for (const segment of segments)
          listSegment(draft, stream, { ...segment, readFrom: draft.stamp, readTo: draft.stamp });
        updateStream(draft, stream.name, (entry) => ({
          partitions: { ...entry.partitions, [lane]: { start: 0, end, logStart: end, stable: end, newest } },
          newest: Math.max(entry.newest, newest),
          progression,
        }));
        note(draft);
        return before;
      });
      const times = segments.flatMap((segment) => segment.times);
      reportJump(task.runtime, stream, { before, after: streamIn(snapshot, stream.name), times, spans: measuredSpans });
    },
    async release() {
      // Ids count the sources, so only the last one taken can be given back.
      await catalog.commit((draft) =>
        updateStream(draft, stream.name, ({ sources, partitions }) =>
          partitions[lane] || source.id < sources.length
            ? {}
            : { sources: sources.filter(({ id }) => id !== source.id) },
        ),
      );
    },
  };
}
