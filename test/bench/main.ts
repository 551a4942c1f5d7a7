import { cpus, totalmem } from "node:os";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { bothJobs } from "./both-jobs.ts";
import { catchUp } from "./catch-up.ts";
import { checks } from "./checks.ts";
import { coldRerun } from "./cold-rerun.ts";
import { diff } from "./diff.ts";
import { feedPoll } from "./feed-poll.ts";
import { fleet } from "./fleet.ts";
import { formats, orderFormats } from "./formats/formats.ts";
import { history, historyCatalogs } from "./history.ts";
import { icebergCost, icebergLive } from "./iceberg.ts";
import { lateRepair } from "./late-repair.ts";
import { byHand } from "./live/by-hand.ts";
import { chained } from "./live/chained.ts";
import { contention } from "./live/contention.ts";
import { frameKinds, frameSize } from "./live/frame-size.ts";
import { groupAggregates, groupSize } from "./live/group-size.ts";
import { idle, idleRuns } from "./live/idle.ts";
import { latency, latencyKinds } from "./live/latency.ts";
import { steadyRate } from "./live/steady-rate.ts";
import { viewSizes, views } from "./live/views.ts";
import { waiting, waitingJobs } from "./live/waiting.ts";
import { liveCatchUp, liveCatchUpPeers } from "./live-catch-up/live-catch-up.ts";
import { memory, memoryWork } from "./memory.ts";
import { nexmark } from "./nexmark/nexmark.ts";
import { queries } from "./nexmark/queries.ts";
import { recovery } from "./recovery.ts";
import { recordTo } from "./report.ts";
import { rerun } from "./rerun.ts";
import { sketches } from "./sketches.ts";
import { sql } from "./sql.ts";
import { taskCosts } from "./task-costs.ts";
import { rerunByKey, timers } from "./timers.ts";
import { deleteTopics } from "./topics.ts";
import { wide, wideRuns } from "./wide/wide.ts";

/** They always run in this order, since `recovery` adds records to topics that earlier ones read. */
const measures = {
  idle,
  rerun,
  checks,
  diff,
  sql,
  "cold-rerun": coldRerun,
  "both-jobs": bothJobs,
  "live-catch-up": liveCatchUp,
  "catch-up": catchUp,
  formats,
  wide,
  memory,
  sketches,
  recovery,
  nexmark,
  latency,
  chained,
  "by-hand": byHand,
  contention,
  "steady-rate": steadyRate,
  waiting,
  timers,
  "rerun-by-key": rerunByKey,
  "group-size": groupSize,
  "frame-size": frameSize,
  "late-repair": lateRepair,
  "iceberg-cost": icebergCost,
  "iceberg-live": icebergLive,
  history,
  fleet,
  "task-costs": taskCosts,
  views,
  "feed-poll": feedPoll,
};
/** The parts of a measure that can be named in its place. */
const parts = {
  idle: Object.keys(idleRuns),
  "live-catch-up": Object.keys(liveCatchUpPeers),
  formats: Object.keys(orderFormats),
  wide: Object.keys(wideRuns),
  memory: Object.keys(memoryWork),
  nexmark: Object.keys(queries),
  latency: Object.keys(latencyKinds),
  waiting: Object.keys(waitingJobs),
  "group-size": Object.keys(groupAggregates),
  "frame-size": Object.keys(frameKinds),
  history: Object.keys(historyCatalogs),
  views: Object.keys(viewSizes),
};
const partsHelp = Object.entries(parts).map(([name, names]) => `In place of ${name}, any of ${names.join(", ")}.`);
const usage = `Usage: npm run bench -- [--scale 1] [--runs 3] [--no-peers] [--results FILE] [MEASURE...]

Measures: ${Object.keys(measures).join(", ")}.
${partsHelp.join("\n")}`;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    scale: { type: "string", default: "1" },
    runs: { type: "string", default: "3" },
    "no-peers": { type: "boolean", default: false },
    results: { type: "string", default: fileURLToPath(new URL("../../.bench/results.jsonl", import.meta.url)) },
  },
});
const [scale, runs] = [Number(values.scale), Number(values.runs)];
const known = [...Object.keys(measures), ...Object.values(parts).flat()];
if (!positionals.every((name) => known.includes(name)) || !(scale > 0 && Number.isInteger(runs) && runs >= 1)) {
  console.error(usage);
  process.exit(2);
}

const machine = `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node.js ${process.versions.node}`;
console.log(
  `${machine}\nA figure with no unit is a ratio of medians, with its range from turn to turn. Lower is better.\n`,
);
recordTo(values.results, { scale, runs, machine, began: new Date() });
const options = { scale, runs, peers: !values["no-peers"] };
// The topics take gigabytes, so an interrupted run deletes them too. Exiting removes its files.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => deleteTopics().finally(() => process.exit(1)));
try {
  for (const [name, measure] of Object.entries(measures)) {
    const only = positionals.filter((part) => parts[name]?.includes(part));
    if (only.length > 0) await measure({ ...options, only });
    else if (positionals.length === 0 || positionals.includes(name)) await measure(options);
  }
} finally {
  await deleteTopics();
}
