import { setTimeout as sleep } from "node:timers/promises";
import { avg, type Config, count, embeddedLog, job, stream, t, tumbling } from "continuum-pipeline";

/** Segments this small make a backlog of a few days take many reads. */
const options = { lateness: "0s", archive: { segmentSize: "64KiB" } } as const;
const flight = { flightId: t.string(), origin: t.string() };

const scheduled = stream("scheduled", {
  ...options,
  columns: { ...flight, scheduledAt: t.timestamp() },
  time: "scheduledAt",
});
const departures = stream("departures", {
  ...options,
  columns: { ...flight, departedAt: t.timestamp(), delayMinutes: t.int() },
  time: "departedAt",
});

const byHour = departures.window(tumbling("1h")).groupBy("origin");
const withDeparture = scheduled.join("departure", departures, {
  on: { flightId: "flightId" },
  within: { before: "1h", after: "3h" },
  type: "left",
});
const freshness = [{ every: "500ms" }] as const;
const jobs = [
  job(
    "traffic",
    byHour.aggregate((each) => ({ flights: count(), meanDelay: avg(each.delayMinutes) })),
    { freshness },
  ),
  job(
    "grounded",
    withDeparture
      .where((each) => each.departure.isNull())
      .window(tumbling("1h"))
      .groupBy("origin")
      .aggregate(() => ({ flights: count() })),
    { freshness },
  ),
];

/** Its log takes `backlogMs` for each read of a backlog, which would otherwise be gone before anyone could watch. */
export function replayConfig(backlogMs: () => number): Config {
  const embedded = embeddedLog({ partitions: 1 });
  const connect: typeof embedded.connect = async (context) => {
    const log = await embedded.connect(context);
    const read = log.read.bind(log);
    log.read = async (request, into) => {
      const [partition] = (await log.describe(request.topic))?.partitions ?? [];
      if (partition && "end" in partition && partition.end - request.to > 1000) await sleep(backlogMs());
      return read(request, into);
    };
    return log;
  };
  return { jobs, log: { kind: "log", connect } };
}
