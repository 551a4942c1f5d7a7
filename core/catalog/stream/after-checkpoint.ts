import { ContinuumError } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { allTime } from "../../base/time/ranges.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { PartitionState, TopicState, Upstream } from "../../ports/log.ts";
import type { PartitionEntry, StreamEntry } from "../entries.ts";
import { byPartition, offsetsOf, type PartitionKey, parsePartitionKey, partitionKeyOf, type Span } from "../offsets.ts";
import type { Hole } from "./entries.ts";
import { changeHoles, normaliseHoles } from "./holes.ts";
import { logSourceOf } from "./read.ts";

/** What a log said of a topic, and when. */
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

/** The stream once some of its partitions are known to end later. It was no look at all of them, so the frontier stays. */
export function afterNews(stream: StreamSpec, entry: StreamEntry, topic: TopicState, committedAt: number): StreamEntry {
  return noteTopic(stream, entry, topic, { committedAt });
}

/** What another site has lost is lost here too, over the times that it says, unless it was read here first. */
function fromUpstream(entry: StreamEntry, { unread, holes: theirs }: Upstream): Partial<StreamEntry> {
  const source = logSourceOf(entry)?.id ?? 0;
  let { holes } = entry;
  for (const { partition, from, to, times, accepted } of theirs) {
    const offsets = offsetsOf([{ lane: partitionKeyOf(source, partition), from, to }]);
    holes = changeHoles(holes, offsets, (hole) => ({
      ...hole,
      ...(hole.kind === "unread" && { kind: "lost", times }),
      accepted: hole.accepted || accepted || undefined,
    }));
  }
  return { holes: normaliseHoles(holes), upstream: { unread } };
}

/** Notes where each partition now starts and ends. New offsets are unread, and holes that have left the log are lost. */
function noteTopic(
  stream: StreamSpec,
  entry: StreamEntry,
  topic: TopicState,
  checkpoint: Pick<Checkpoint, "committedAt"> & Partial<Checkpoint>,
): StreamEntry {
  const known = entry.sources.find(({ identity }) => identity === topic.id);
  const source = known ?? { id: entry.sources.length + 1, kind: "log" as const, identity: topic.id };
  const isSameTopic = source === logSourceOf(entry);
  const partitions: Record<PartitionKey, PartitionEntry> = { ...entry.partitions };
  const holes = [...entry.holes];
  const gone: Span[] = [];

  // The topic has been replaced, so nothing more can be read from any other source.
  if (!isSameTopic) {
    for (const [key, partition] of byPartition(partitions)) {
      if (parsePartitionKey(key).source === source.id) continue;
      gone.push({ lane: key, from: 0, to: partition.end });
      partitions[key] = { ...partition, unreachable: undefined };
    }
  }

  for (const state of topic.partitions) {
    const key = partitionKeyOf(source.id, state.partition);
    const seen = partitions[key] ?? unseen;
    // The earliest event time that a new on-time record of this partition can have.
    const since = seen.unreachable?.since ?? Math.max(entry.frontier, seen.newest - stream.latenessMs);
    if ("unreachable" in state) {
      partitions[key] = { ...seen, unreachable: { since, reason: state.unreachable } };
      continue;
    }
    checkNotTruncated(stream, state, checkpoint.before?.partitions[key]);
    // The first log start that we see is where the partition begins: what came before is no loss of ours.
    const isFirst = !partitions[key] || (seen.end === 0 && seen.unreachable);
    const previous = isFirst ? { ...seen, start: state.start, end: state.start } : seen;
    if (state.end > previous.end) {
      const times = assumedTimes(since, checkpoint);
      holes.push({ kind: "unread", lane: key, from: previous.end, to: state.end, times });
    }
    partitions[key] = advancePartition(previous, state);
    gone.push({ lane: key, from: 0, to: state.start });
  }

  const sources = isSameTopic ? entry.sources : [...entry.sources.filter((other) => other !== source), source];
  const marked = changeHoles(holes, offsetsOf(gone), (hole) => ({ ...hole, kind: "lost" }));
  return { ...entry, sources, partitions, holes: normaliseHoles(marked) };
}

/** The event times that a new hole is taken to cover. They end a little after the checkpoint, and are never empty. */
function assumedTimes(since: number, { committedAt }: Pick<Checkpoint, "committedAt">): Hole["times"] {
  const to = committedAt + limits.futureMs + 1;
  return { from: Math.min(since, to - 1), to };
}

/** No offset goes back, since another process may have committed a later checkpoint first. */
function advancePartition(previous: PartitionEntry, state: PartitionState): PartitionEntry {
  return {
    start: previous.start,
    end: Math.max(previous.end, state.end),
    stable: Math.max(previous.stable, state.stable),
    logStart: Math.max(previous.logStart, state.start),
    newest: previous.newest,
  };
}

function checkNotTruncated(stream: StreamSpec, state: PartitionState, seen: PartitionEntry | undefined): void {
  if (!seen || state.end >= seen.end) return;
  throw new ContinuumError("damaged", {
    problem: `Partition ${state.partition} of topic "${stream.topic}" ends at offset ${state.end}, below ${seen.end}, which we have already seen. Its offsets would be used twice.`,
    remedy:
      "This follows an unclean leader election or a restored log. Create the topic again, or point the stream at a new one; the archive keeps what was read.",
  });
}
