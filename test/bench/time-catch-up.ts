import { kafka } from "../../app/index.ts";
import { kafkaBrokers } from "../services.ts";
import { benchProject } from "./bench-project.ts";
import { seconds } from "./timing.ts";

/** The seconds that a new project takes to read its topics, run its jobs and archive everything, raw messages too. */
export async function timeCatchUp(jobs, check) {
  const { continuum, remove } = await benchProject({ jobs, log: kafka({ brokers: kafkaBrokers }) });
  const time = await seconds(async () => {
    await continuum.run({ once: true });
    await continuum.archive();
  });
  await check(continuum);
  await remove();
  return time;
}
