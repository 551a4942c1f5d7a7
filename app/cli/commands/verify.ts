import type { Command } from "commander";
import type { VerifyReport } from "../../../core/admin/reports.ts";
import type { Invocation } from "../invocation.ts";
import { examples } from "../options.ts";
import { formatBytes, plural, printable } from "../output/text.ts";

export function addVerify(program: Command, cli: Invocation): void {
  program
    .command("verify")
    .summary("check the store and the results against the catalog")
    .description(
      "Fetches every listed object and checks its hash, checks that each offset is listed once, and compares " +
        "each job's results with a fresh computation. It is safe beside a run, and exits with 3 if a fault is left.",
    )
    .option("--repair", "make damaged or missing objects and wrong results again from what is left")
    .addHelpText("after", examples("verify", "verify --repair"))
    .action(async ({ repair }: { readonly repair?: boolean }) => {
      const report = await cli.withProject((continuum) => continuum.verify({ repair, ...cli.work }));
      await cli.report(report, describeVerify);
      if (!report.ok) process.exitCode = 3;
    });
}

function describeVerify({ objects, bytes, jobs, faults, repairs }: VerifyReport): string {
  const remains = (problem: string): boolean => faults.some((fault) => fault.problem === problem);
  return [
    ...new Set(
      repairs.map(({ problem, outcome }) => `${remains(problem) ? "not repaired" : "repaired"}: ${problem} ${outcome}`),
    ),
    `Checked ${plural(objects, "object")} (${formatBytes(bytes)}).`,
    ...jobs.map(
      ({ name, rows, slicesNotChecked, sealsChecked }) =>
        `Checked ${plural(rows, "row")}${sealsChecked ? ` and ${plural(sealsChecked, "seal")}` : ""} of ${name}${slicesNotChecked > 0 ? `; ${plural(slicesNotChecked, "slice")} not checked` : ""}.`,
    ),
    ...faults.map(({ problem, remedy }) => `fault: ${problem} ${remedy}`),
    faults.length === 0 ? "No faults." : `${plural(faults.length, "fault")}.`,
  ]
    .map(printable)
    .join("\n");
}
