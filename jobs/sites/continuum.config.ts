// One site for each of New York's airports. AIRPORT says which this is, and PORTS where the three are served.
import { count, defineConfig, federated, max, nthLargest, stream, sum, t, tumbling } from "continuum-pipeline";

const airports = ["ewr", "jfk", "lga"];
const { AIRPORT = "ewr", PORTS = "4101,4102,4103", TOKEN = "only-an-example-token" } = process.env;

/** What the airports have agreed to share. */
const agreed = { origin: t.string(), scheduledAt: t.timestamp(), delayMinutes: t.int() };

const departures = stream("departures", {
  columns: { ...agreed, flightId: t.string() },
  time: "scheduledAt",
  lateness: "1h",
});
const own = departures
  .where((flight) => flight.origin.eq(AIRPORT.toUpperCase()))
  .select(({ origin, scheduledAt, delayMinutes }) => ({ origin, scheduledAt, delayMinutes }));

const everywhere = federated("departures", { sites: airports, columns: agreed, time: "scheduledAt" });
const hourlyDelays = everywhere
  .window(tumbling("1h"))
  .groupBy("origin")
  .aggregate(({ delayMinutes }) => ({
    flights: count(),
    totalDelay: sum(delayMinutes),
    worstDelay: max(delayMinutes),
    thirdWorstDelay: nthLargest(delayMinutes, 3),
  }));

const peerAt = (at: number) => ({ url: `http://127.0.0.1:${PORTS.split(",")[at]}`, token: TOKEN });

export default defineConfig({
  directory: `.continuum/${AIRPORT}`,
  site: {
    name: AIRPORT,
    exports: [{ name: "departures", from: own, access: ["airports"] }],
    groups: { airports: [TOKEN] },
    peers: Object.fromEntries(airports.flatMap((name, at) => (name === AIRPORT ? [] : [[name, peerAt(at)]]))),
    queries: { "hourly-delays": hourlyDelays },
  },
});
