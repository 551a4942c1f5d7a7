import { job } from "../../../app/index.ts";
import { bareDuckDb } from "../bench-project.ts";
import { startFlink } from "../peers/flink.ts";
import { flinkCatchUp } from "../peers/flink-catch-up.ts";
import { ratioOf, report, reportRatio } from "../report.ts";
import { timeCatchUp } from "../time-catch-up.ts";
import { inTurns, millions } from "../timing.ts";
import { filledTopic } from "../topics.ts";
import { generators, nexmarkStreams } from "./events.ts";
import { queries } from "./queries.ts";

/** Each query on its own, from Kafka, archiving the streams that it reads. */
export async function nexmark({ scale, runs, peers, only = Object.keys(queries) }) {
  const events = Math.ceil(5e6 * scale);
  const duck = await bareDuckDb();
  const topics = {};
  for (const [name, rowsSql] of Object.entries(generators)) {
    topics[name] = await filledTopic(duck, events, rowsSql);
    await duck.rows(`CREATE VIEW ${name} AS FROM ${rowsSql(0, events)}`);
  }
  const streams = nexmarkStreams(topics);
  const flink = peers && (await startFlink("throughput"));
  const ratios = [];
  for (const name of only) {
    const { reads, compared, flow, columns, flink: sql, duckDb } = queries[name];
    const expected = await duck.keep(`SELECT ${compared} FROM (${duckDb})`);
    const ourJob = job(name, flow(streams));
    const continuumSide = () => timeCatchUp([ourJob], (continuum) => duck.check(continuum, ourJob, expected, compared));
    const check = (rows) => duck.same(`Flink's ${name}`, `SELECT ${compared} FROM (${rows})`, expected);
    const theirJob = {
      streams: reads.map((read) => streams[read]),
      queries: [{ columns, sql, check }],
      // Only a join holds records while it waits for a slower partition.
      drift: reads.length > 1 && "1min",
    };
    const [ours, theirs] = await inTurns(
      runs,
      [continuumSide, flink && (await flinkCatchUp(flink, duck, theirJob))],
      0,
    );
    report(`5. NEXMark ${name} over ${millions(events)} events, to Flink`, ["Continuum", ours], ["Flink", theirs]);
    if (flink) ratios.push(ratioOf(ours, theirs));
  }
  if (ratios.length === Object.keys(queries).length) {
    const mean = (field) => ratios.reduce((product, each) => product * each[field], 1) ** (1 / ratios.length);
    const means = { ratio: mean("ratio"), low: mean("low"), high: mean("high") };
    reportRatio("5. NEXMark's geometric mean, to Flink", means, 1 / 1.5);
  }
  if (flink) await flink.stop();
  duck.close();
}
