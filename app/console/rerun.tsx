import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { RerunReport } from "../../core/catalog/cluster/entries.ts";
import { ask, pathOf } from "./api.ts";
import type { PanelProps } from "./detail.tsx";
import { number, Problem, plural, Table } from "./parts.tsx";
import { rangeText } from "./scale.ts";

/** Nothing here starts by itself, so following a link can't cause a re-run. Each range gets one of its own. */
export function Rerun({ source, place, role }: PanelProps): JSX.Element {
  const [report, setReport] = useState<RerunReport>();
  const [doing, setDoing] = useState<string>();
  const [error, setError] = useState<Error>();
  const { start: from, end: to } = place;
  if (role !== "admin") return <p>A re-run needs an admin token, and this one may only read.</p>;
  if (!from || !to)
    return <p>Select a range first: drag over the job's timeline, choose one of its marks, or type the times above.</p>;
  const run = async (dryRun: boolean): Promise<void> => {
    if (doing) return;
    setDoing(dryRun ? "Working out the difference…" : "Re-running. It goes on if you leave.");
    setError(undefined);
    await ask<RerunReport>(pathOf(["jobs", source.name, "rerun"]), { body: { from, to, dryRun } }).then(
      setReport,
      setError,
    );
    setDoing(undefined);
  };
  const difference =
    report &&
    `${plural(report.added, "row")} added, ${number(report.changed)} changed and ${number(report.removed)} removed`;
  return (
    <>
      <div class="controls">
        <button type="button" aria-disabled={doing !== undefined} onClick={() => run(true)}>
          Dry run
        </button>
        {report?.dryRun && (
          <button type="button" class="primary" aria-disabled={doing !== undefined} onClick={() => run(false)}>
            Confirm the re-run
          </button>
        )}
      </div>
      <Problem error={error} />
      <p role="status">
        {doing ??
          (!report
            ? "A dry run computes the range again and shows the difference. It changes nothing."
            : report.dryRun
              ? `In whole windows the range is ${rangeText(report)}. A re-run would leave ${difference}. Tables take the changes; effects don't fire.`
              : `✓ Re-ran ${rangeText(report)}: ${difference}.`)}
      </p>
      {report && (
        <Table
          label="What it reads"
          rows={report.reads}
          columns={[
            ["stream", ({ stream }) => stream],
            ["range read", rangeText],
            ["from the archive", ({ archiveRows }) => number(archiveRows), true],
            ["from the log", ({ logRows }) => number(logRows), true],
            ["skipped offsets", ({ skippedOffsets }) => number(skippedOffsets), true],
          ]}
        />
      )}
    </>
  );
}
