import { kafka } from "../../app/index.ts";
import { kafkaBrokers } from "../services.ts";
import { benchProject } from "./bench-project.ts";
import { seconds } from "./timing.ts";
import { recordsIn } from "./topics.ts";

/** The seconds that a new project takes to read its topics, run its jobs and archive everything, raw messages too. */
export async function timeCatchUp(jobs, check) {
  const { continuum, project, remove } = await benchProject({ jobs, log: kafka({ brokers: kafkaBrokers }) });
  const time = await seconds(async () => {
    await continuum.run({ once: true });
    await continuum.archive();
  });
  await checkArchived(continuum, project.streams);
  await check(continuum);
  await remove();
  return time;
}

/** Throws unless each stream's segments have as many records as its topic. */
export async function checkArchived(continuum, streams) {
  for (const { name, topic } of streams) {
    const { files } = await continuum.catalog(name, { files: true });
    const archived = files.reduce((sum, { rows }) => sum + rows, 0);
    const records = await recordsIn(topic);
    if (archived !== records) throw new Error(`The archive of ${name} has ${archived} of its ${records} records.`);
  }
}
