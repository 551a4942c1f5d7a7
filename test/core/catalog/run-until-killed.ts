import { open } from "continuum-pipeline";
import { hourly } from "../readings.ts";

await (await open({ jobs: [hourly()], threads: 1 }, { root: process.argv[2] })).run();
