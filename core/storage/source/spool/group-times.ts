import { type Bucket, bucketsOfTimes } from "../../../base/time/buckets.ts";
import { allTime } from "../../../base/time/ranges.ts";
import { confirmation } from "../../../catalog/stream/confirmed-time.ts";
import type { MessageGroup } from "./message-group.ts";

/** The event times of a group's records, found while they are at hand, so that the catalog needs no pass over them in SQL. */
export interface GroupTimes {
  readonly buckets: readonly Bucket[];
  readonly runs: readonly RunTimes[];
}

/** The same for some messages in a row from one partition. */
export interface RunTimes {
  readonly source: number;
  readonly partition: number;
  readonly firstOffset: number;
  readonly lastOffset: number;
  readonly newest: number;
  readonly newestOffset: number;
  readonly lastTimes: readonly number[];
}

/** `times` has NaN for each message that gave no record. */
export function timesOfGroup({ partitions, offsets }: MessageGroup, times: Float64Array): GroupTimes {
  let end = 0;
  const runs = partitions.map(({ source, partition, rows }): RunTimes => {
    const start = end;
    end += rows;
    const [firstOffset = 0, lastOffset = 0] = [offsets[start], offsets[end - 1]];
    const own = times.subarray(start, end);
    const newest = newestIn(own);
    const newestOffset = offsets[start + own.indexOf(newest)] ?? firstOffset;
    return { source, partition, firstOffset, lastOffset, newest, newestOffset, lastTimes: lastOf(own) };
  });
  return { buckets: bucketsOfTimes(times), runs };
}

function newestIn(times: Float64Array): number {
  let newest = allTime.from;
  for (let at = 0; at < times.length; at++) if ((times[at] as number) > newest) newest = times[at] as number;
  return newest;
}

function lastOf(times: Float64Array): number[] {
  const last: number[] = [];
  for (let at = times.length - 1; at >= 0 && last.length < confirmation.records; at--)
    if (!Number.isNaN(times[at])) last.unshift(times[at] as number);
  return last;
}
