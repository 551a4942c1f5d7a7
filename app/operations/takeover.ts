import { takeOver } from "../../core/admin/takeover.ts";
import { invalid } from "../../core/base/errors.ts";
import type { Continuum } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";

export function takeovers(project: OpenProject): Pick<Continuum, "takeover"> {
  return {
    async takeover(named, options) {
      const job = project.job(named);
      const from = typeof options?.from === "string" ? options.from : options?.from?.name;
      if (typeof from !== "string")
        throw invalid(
          "A takeover needs the job to take over from.",
          'Name it, as in takeover("new", { from: "old" }).',
        );
      const force = options.force === true;
      return project.work(options.signal, (signal) =>
        takeOver(project.runtime, job, project.jobs, { from, force, signal }),
      );
    },
  };
}
