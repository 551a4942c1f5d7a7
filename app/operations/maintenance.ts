import { resolve } from "node:path";
import { limits } from "../../core/limits.ts";
import { backup } from "../../core/maintenance/backup.ts";
import { doctor } from "../../core/maintenance/doctor.ts";
import type { BackupReport } from "../../core/maintenance/reports.ts";
import { restore } from "../../core/maintenance/restore.ts";
import { verify } from "../../core/maintenance/verify.ts";
import { parseDuration } from "../../core/time/duration.ts";
import { writeWholeFile } from "../cli/output/whole-file.ts";
import type { Continuum } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";

export function maintenance(project: OpenProject): Pick<Continuum, "verify" | "doctor" | "backup" | "restore"> {
  const { runtime } = project;
  return {
    verify: ({ repair = false, signal, onProgress } = {}) =>
      project.work(signal, (stop) => verify(runtime, project, { repair, signal: stop, onProgress })),

    doctor: ({ signal } = {}) => project.work(signal, (stop) => doctor(runtime, project.streams, stop)),

    backup: (file, { keep } = {}) =>
      project.persist("backing up", undefined, async () => {
        const keepMs = keep === undefined ? limits.backupKeepMsDefault : parseDuration(keep, '"keep"');
        let report: BackupReport | undefined;
        await writeWholeFile(resolve(file), async (draft) => {
          report = await backup(runtime, draft, keepMs);
        });
        return report as BackupReport;
      }),

    restore: (file, { signal, onProgress } = {}) =>
      project.task("restoring", signal, (task) =>
        restore(task, project.streams, file === undefined ? undefined : resolve(file), onProgress),
      ),
  };
}
