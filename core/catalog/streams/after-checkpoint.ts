import { ContinuumError } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { PartitionState, TopicState, Upstream } from "../../ports/log.ts";
import type { PartitionEntry, StreamEntry } from "../entries.ts";
import { byPartition, offsetsOf, type PartitionKey, parsePartitionKey, partitionKeyOf, type Span } from "../offsets.ts";
import { changeHoles, normaliseHoles } from "./holes.ts";
import { logSourceOf } from "./read.ts";

export interface Checkpoint {
  readonly topic: TopicState | undefined;
  /** The stream as it was before the log was asked, and when that was. */
  readonly before: StreamEntry;
  readonly beganAt: number;
  readonly committedAt: number;
  /** What `advance` declares. */
  readonly advanceTo?: number | undefined;
}

const unseen: PartitionEntry = { start: 0, end: 0, logStart: 0, stable: 0, newest: allTime.from };

/** The stream after a checkpoint. New holes start from the frontier as it was; only then does it move. */
export function afterCheckpoint(stream: StreamSpec, entry: StreamEntry, checkpoint: Checkpoint): StreamEntry {
  const { before, beganAt, advanceTo = allTime.from } = checkpoint;
  // A record moves the frontier only if it was read before this checkpoint looked at any partition.
  const reached = { events: before.newest, clock: beganAt, manual: allTime.from }[stream.progress] - stream.latenessMs;
  const noted = checkpoint.topic ? noteTopic(stream, entry, checkpoint.topic, checkpoint) : entry;
  const upstream = checkpoint.topic?.upstream;
  const frontier = Math.max(entry.frontier, upstream?.frontier ?? reached, advanceTo);
  return { ...noted, ...(upstream && fromUpstream(noted, upstream)), frontier };
}

/** What another site has lost is lost here too, over the times that it says, unless it was read here first. */
function fromUpstream(entry: StreamEntry, { unread, holes: theirs }: Upstream): Partial<StreamEntry> {
  const source = logSourceOf(entry)?.id ?? 0;
  const holes = theirs.reduce(
    (all, { partition, from, to, times, accepted }) =>
      changeHoles(all, offsetsOf([{ lane: partitionKeyOf(source, partition), from, to }]), (hole) => ({
        ...hole,
        ...(hole.kind === "unread" && { kind: "lost", times }),
        accepted: hole.accepted || accepted || undefined,
      })),
    entry.holes,
  );
  return { holes: normaliseHoles(holes), upstream: { unread } };
}

function noteTopic(stream: StreamSpec, entry: StreamEntry, topic: TopicState, checkpoint: Checkpoint): StreamEntry {
  const known = entry.sources.find(({ identity }) => identity === topic.id);
  const source = known ?? { id: entry.sources.length + 1, kind: "log" as const, identity: topic.id };
  const partitions: Record<PartitionKey, PartitionEntry> = { ...entry.partitions };
  const holes = [...entry.holes];
  const lost: Span[] = [];
  if (source !== logSourceOf(entry)) {
    for (const [lane, partition] of byPartition(partitions)) {
      if (parsePartitionKey(lane).source === source.id) continue;
      lost.push({ lane, from: 0, to: partition.end });
      partitions[lane] = { ...partition, unreachable: undefined };
    }
  }
  for (const state of topic.partitions) {
    const lane = partitionKeyOf(source.id, state.partition);
    const seen = partitions[lane] ?? unseen;
    const since = seen.unreachable?.since ?? Math.max(entry.frontier, seen.newest - stream.latenessMs);
    if ("unreachable" in state) {
      partitions[lane] = { ...seen, unreachable: { since, reason: state.unreachable } };
      continue;
    }
    checkNotTruncated(stream, state, checkpoint.before.partitions[lane]);
    // The first log start that we see is where the partition begins: what came before is no loss of ours.
    const isFirst = !partitions[lane] || (seen.end === 0 && seen.unreachable);
    const held = isFirst ? { ...seen, start: state.start, end: state.start } : seen;
    if (state.end > held.end) {
      const times = { from: since, to: checkpoint.committedAt + limits.futureMs + 1 };
      holes.push({
        kind: "unread",
        lane,
        from: held.end,
        to: state.end,
        times: { ...times, from: Math.min(since, times.to - 1) },
      });
    }
    const [end, stable, logStart] = [
      Math.max(held.end, state.end),
      Math.max(held.stable, state.stable),
      Math.max(held.logStart, state.start),
    ];
    partitions[lane] = { start: held.start, end, stable, logStart, newest: held.newest };
    lost.push({ lane, from: 0, to: state.start });
  }
  const sources =
    source === logSourceOf(entry) ? entry.sources : [...entry.sources.filter((other) => other !== source), source];
  const marked = changeHoles(holes, offsetsOf(lost), (hole) => ({ ...hole, kind: "lost" }));
  return { ...entry, sources, partitions, holes: normaliseHoles(marked) };
}

function checkNotTruncated(stream: StreamSpec, state: PartitionState, held: PartitionEntry | undefined): void {
  if (!held || state.end >= held.end) return;
  throw new ContinuumError("damaged", {
    problem: `Partition ${state.partition} of topic "${stream.topic}" ends at offset ${state.end}, below ${held.end}, which we have already seen. Its offsets would be used twice.`,
    remedy:
      "This follows an unclean leader election or a restored log. Create the topic again, or point the stream at a new one; the archive keeps what was read.",
  });
}
