import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { catchUp } from "./catch-up.ts";
import { idle } from "./idle.ts";
import { lateRepair } from "./late-repair.ts";
import { latency } from "./latency.ts";
import { recovery } from "./recovery.ts";
import { rerun } from "./rerun.ts";
import { deleteTopics } from "./topics.ts";
import { waiting } from "./waiting.ts";

const measures = { idle, rerun, "catch-up": catchUp, recovery, waiting, "late-repair": lateRepair, latency };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { scale: { type: "string", default: "1" }, runs: { type: "string", default: "3" } },
});
const options = { scale: Number(values.scale), runs: Number(values.runs) };
if (!positionals.every((name) => name in measures) || !(options.scale > 0 && options.runs >= 1)) {
  console.error(`Usage: npm run bench -- [--scale 0.1] [--runs 3] [${Object.keys(measures).join("] [")}]`);
  process.exit(2);
}

console.log(
  `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node.js ${process.versions.node}`,
);
console.log("Each figure is a ratio of median times, with its range from turn to turn. Lower is better.\n");
try {
  for (const name of positionals.length > 0 ? positionals : Object.keys(measures)) await measures[name](options);
} finally {
  await deleteTopics();
}
