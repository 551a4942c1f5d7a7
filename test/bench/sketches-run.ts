import { open } from "../../app/index.ts";
import { peakGiB } from "./peak-memory.ts";
import { dailyJob } from "./sketch-jobs.ts";
import { seconds } from "./timing.ts";

// The process that is measured. It has memory enough that the exact functions need no fallback.
const [root, comparison, side] = process.argv.slice(2);
const daily = dailyJob(comparison, side);
const continuum = await open({ jobs: [daily], memory: "4GiB" }, { root });
const time = await seconds(() => continuum.rerun(daily));
const peak = peakGiB();
const results = (await continuum.query(daily)).map(({ result }) => result);
await continuum.close();
console.log(JSON.stringify({ time, peak, results }));
