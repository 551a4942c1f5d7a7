import { calendar, count, job, max, nthLargest, stream, sum, t, tumbling, when } from "continuum-pipeline";

export const scheduled = stream("scheduled", {
  columns: { flightId: t.string(), origin: t.string(), scheduledAt: t.timestamp() },
  time: "scheduledAt",
  lateness: "0s",
});

export const departures = stream("departures", {
  columns: { flightId: t.string(), origin: t.string(), departedAt: t.timestamp(), delayMinutes: t.int() },
  time: "departedAt",
  lateness: "0s",
});

/** The same departures, dated by when they were due. A flight delayed by over an hour is then a late record. */
export const departuresBySchedule = stream("departures-by-schedule", {
  columns: { flightId: t.string(), origin: t.string(), scheduledAt: t.timestamp(), delayMinutes: t.int() },
  time: "scheduledAt",
  lateness: "1h",
});

export const weather = stream("weather", {
  columns: { origin: t.string(), observedAt: t.timestamp(), visibilityMiles: t.float() },
  time: "observedAt",
  lateness: "0s",
});

/** The flights that left late, by the hour in which they left. */
export const delays = job(
  "delays",
  departures
    .where((flight) => flight.delayMinutes.gt(0))
    .window(tumbling("1h"))
    .groupBy("origin")
    .aggregate((flight) => ({
      flights: count(),
      totalDelay: sum(flight.delayMinutes),
      worstDelay: max(flight.delayMinutes),
      thirdWorstDelay: nthLargest(flight.delayMinutes, 3),
    })),
  { freshness: [{ age: "1h", every: "200ms" }, { age: "1d", every: "10s" }, { every: "5m" }] },
);

/** Every flight, by the hour in which it was due. */
export const hourlyDelays = job(
  "hourly-delays",
  departuresBySchedule
    .window(tumbling("1h"))
    .groupBy("origin")
    .aggregate((flight) => ({
      flights: count(),
      totalDelay: sum(flight.delayMinutes),
      worstDelay: max(flight.delayMinutes),
      thirdWorstDelay: nthLargest(flight.delayMinutes, 3),
    })),
);

/** How many of each day's flights left within three hours. A cancelled flight never finds its partner. */
export const departed = job(
  "departed",
  scheduled
    .join("departure", departures, {
      on: { flightId: "flightId" },
      within: { before: "1h", after: "3h" },
      type: "left",
    })
    .window(calendar("day", { zone: "America/New_York" }))
    .groupBy("origin")
    .aggregate((flight) => ({ scheduled: count(), departed: count(flight.departure.flightId) })),
  // In a fleet, three workers each hold a third of the waiting flights. Elsewhere it makes no difference.
  { shards: 3 },
);

/** Each departure against its airport's latest weather report of the hour before. */
export const lowVisibility = job(
  "low-visibility",
  departures
    .join("report", weather, { on: { origin: "origin" }, within: { before: "1h" }, type: "left", pick: "latest" })
    .groupBy("origin")
    .aggregate(({ report }) => ({
      noReport: sum(when(report.observedAt.isNull(), 1, 0)),
      underOneMile: sum(when(report.visibilityMiles.lt(1), 1, 0)),
    })),
);

export const jobs = [delays, hourlyDelays, departed, lowVisibility];
