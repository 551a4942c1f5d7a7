import { existsSync } from "node:fs";
import { diff } from "../../core/admin/diff/diff.ts";
import { NotFoundError } from "../../core/base/errors.ts";
import { parseBounds } from "../../core/base/time/instant.ts";
import { rangeNote } from "../../core/serving/reports/range-note.ts";
import type { Continuum } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";
import { withFiles } from "./ingest.ts";

export function diffs(project: OpenProject): Pick<Continuum, "diff"> {
  const { clock, logger, store, tasks } = project.runtime;

  /** A job's name outranks a file's, which can still be given as `./name`. */
  function isPath(name: string): boolean {
    if (project.jobs.some((job) => job.name === name)) return false;
    if (!/^\w[\w-]*$/.test(name) || existsSync(name)) return true;
    throw new NotFoundError(
      `There is no job or file called "${name}".`,
      `The config's jobs are: ${project.jobs.map((job) => job.name).join(", ")}.`,
    );
  }

  return {
    async diff(named, other, options = {}) {
      const job = project.job(named);
      const range = parseBounds(options, clock.now());
      const note = rangeNote(job, range);
      if (note) logger.warn({ job: job.name }, note);
      if (typeof other !== "string" || !isPath(other))
        return project.task(`comparing "${job.name}"`, options.signal, (task) =>
          diff(task, job, project.job(other), range, options),
        );
      // Never tried again, since a pipe can be read once.
      return project.work(options.signal, (signal) =>
        tasks.run(signal, (task) =>
          withFiles(store, signal, [other], (files) => {
            const name = other === "-" ? "standard input" : other;
            return diff(task, job, { name, files }, range, options);
          }),
        ),
      );
    },
  };
}
