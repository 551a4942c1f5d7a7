import { join } from "node:path";
import { quote } from "../../../core/sql/text.ts";
import { bareDuckDb, scratch } from "../bench-project.ts";
import { startLiveRunner } from "../live-catch-up/live-runner.ts";
import { startFlink } from "../peers/flink.ts";
import { flinkCatchUp } from "../peers/flink-catch-up.ts";
import { latestResults, report, reportRatio } from "../report.ts";
import { inTurns, millions } from "../timing.ts";
import { filledTopic } from "../topics.ts";
import { generators, nexmarkStreams } from "./events.ts";
import { extraGenerators, extraStreams } from "./extra-inputs.ts";
import { queries } from "./queries.ts";

const titleOf = (name, events) => `B3. NEXMark ${name} over ${millions(events)} events, to Flink streaming`;

/** Each query on its own, in a live run that catches up from Kafka and archives the streams that it reads. */
export async function nexmark({ scale, runs, peers, only = Object.keys(queries) }) {
  const events = Math.ceil(5e6 * scale);
  const runner = await startLiveRunner();
  const flink = peers && (await startFlink("throughput"));
  for (const name of only) {
    const { reads, looksUp, compared, duckDb } = queries[name];
    // A database for each query, since the right rows of some take a gigabyte.
    const duck = await bareDuckDb();
    const topics = await makeInputs(duck, events, looksUp ? [...reads, looksUp] : reads);
    const expected = await duck.keep(`SELECT ${compared} FROM (${duckDb})`);
    const check = (continuum, job) => duck.check(continuum, job, expected, compared);
    const continuumSide = () => runner.time({ query: name, topics }, check);
    const flinkSide = flink && (await flinkCatchUp(flink, duck, await flinkJob(duck, name, topics, expected)));
    const [ours, theirs] = await inTurns(runs, [continuumSide, flinkSide], 0);
    report(titleOf(name, events), ["Continuum", ours], ["Flink", theirs]);
    duck.close();
  }
  await runner.stop();
  if (!flink) return;
  await flink.stop();
  reportMean(events);
}

/** Makes each input a view and a topic, and gives the topics. */
async function makeInputs(duck, events, names) {
  const topics = {};
  for (const name of names) {
    const rowsSql = generators[name] ?? extraGenerators[name];
    topics[name] = await filledTopic(duck, events, rowsSql);
    await duck.rows(`CREATE VIEW ${name} AS FROM ${rowsSql(0, events)}`);
  }
  return topics;
}

async function flinkJob(duck, name, topics, expected) {
  const { reads, looksUp, holdsAll, isUpdating, compared, columns, flink: sql } = queries[name];
  const streams = { ...nexmarkStreams(topics), ...extraStreams(topics) };
  const check = (rows) => duck.same(`Flink's ${name}`, `SELECT ${compared} FROM (${rows})`, expected);
  return {
    streams: reads.map((read) => streams[read]),
    queries: [{ columns, sql, isUpdating, check }],
    // Alignment only helps a join that can let records go once a slower partition has caught up.
    drift: reads.length > 1 && !holdsAll && "1min",
    settings: looksUp && { "pipeline.global-job-parameters": `side-input:${await sideInputFile(duck, looksUp)}` },
  };
}

async function sideInputFile(duck, view) {
  const file = join(scratch(), "side-input.csv");
  await duck.rows(`COPY (SELECT id, label FROM ${view}) TO ${quote(file)} (HEADER false)`);
  return file;
}

/** The queries may have been run in several parts, so the mean is of the latest recorded ratio of each. */
function reportMean(events) {
  const names = Object.keys(queries);
  const latest = latestResults();
  const missing = names.filter((name) => !latest.has(titleOf(name, events)));
  if (missing.length > 0) return console.log(`NEXMark's geometric mean still needs ${missing.join(" ")}.`);
  const ratios = names.map((name) => latest.get(titleOf(name, events)));
  const mean = (field) => ratios.reduce((product, each) => product * each[field], 1) ** (1 / ratios.length);
  const means = { ratio: mean("ratio"), low: mean("low"), high: mean("high") };
  reportRatio(`B3. NEXMark's geometric mean over ${names.length} queries, to Flink streaming`, means, 0.4);
}
