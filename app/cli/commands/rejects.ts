import { type Command, Option } from "commander";
import type { JobReject, StreamReject } from "../../../core/serving/reports/reports.ts";
import type { Invocation } from "../invocation.ts";
import { examples, fromOption, type RangeFlags, toOption, wholeNumber } from "../options.ts";
import { table } from "../output/table.ts";
import { formatCount, plural, valueText } from "../output/text.ts";

interface Flags extends RangeFlags {
  readonly limit?: number;
  readonly retry?: boolean;
}

const excerptLength = 120;

export function addRejects(program: Command, cli: Invocation): void {
  const retry = new Option(
    "--retry",
    "decode a stream's rejects again, or offer a job's sinks the rows that they refused",
  );
  program
    .command("rejects")
    .summary("list what could not be decoded, processed or delivered")
    .description(
      "Lists a stream's messages that could not be decoded, or a job's rejects: the records and rows that it could " +
        "not compute, and the rows that its sinks have refused. " +
        "The table shortens long values; --json gives them whole.",
    )
    .argument("<name>", "a stream or a job")
    .addOption(fromOption())
    .addOption(toOption())
    .option("-n, --limit <rejects>", "list at most this many (default: 1,000)", wholeNumber(1))
    .addOption(retry.conflicts(["from", "to", "limit"]))
    .addHelpText(
      "after",
      examples(
        "rejects departures",
        "rejects departures --retry",
        "rejects balances --json",
        "rejects balances --retry",
      ),
    )
    .action(async (name: string, flags: Flags) => {
      if (!flags.retry) return cli.report(await cli.withProject((continuum) => continuum.rejects(name, flags)), list);
      const report = await cli.withProject((continuum) => continuum.retryRejects(name, cli.work));
      await cli.report(
        report,
        ({ accepted, rejected }) => `${formatCount(accepted)} now accepted, ${formatCount(rejected)} still rejected.`,
      );
    });
}

function list({ total, rejects }: { total: number; rejects: readonly (StreamReject | JobReject)[] }): string {
  if (!rejects[0]) return "There are no rejects.";
  const headings =
    "offset" in rejects[0]
      ? ["source", "partition", "offset", "reason", "value"]
      : ["time", "step", "reason", "record"];
  const rows = rejects.map((reject) =>
    "offset" in reject
      ? [reject.source, reject.partition, reject.offset, reject.reason, excerpt(reject.value)]
      : [reject.time, reject.step, reject.reason, excerpt(valueText(reject.record))],
  );
  const shown = total > rejects.length ? `; the first ${formatCount(rejects.length)} are shown` : "";
  return `${table(headings, rows)}\n\n${plural(total, "reject")}${shown}.`;
}

function excerpt(text: string): string {
  return text.length > excerptLength ? `${text.slice(0, excerptLength)}...` : text;
}
