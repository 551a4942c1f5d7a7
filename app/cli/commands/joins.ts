import { type Command, Option } from "commander";
import type { JoinsOptions } from "../../continuum.ts";
import { parseKey } from "../config-lookup.ts";
import type { Invocation } from "../invocation.ts";
import { examples, fromOption, repeated, toOption, wholeNumber } from "../options.ts";
import { chooseFormat, encodeRows, formulaGuardOption, type TextFormat } from "../output/rows.ts";
import { printable, shellWord } from "../output/text.ts";
import { write } from "../output/write.ts";
import { describeJoins, recordColumns, recordRow, summaryColumnsOf, summaryRows, withMiss } from "../wording/joins.ts";

interface Flags extends JoinsOptions {
  readonly key?: readonly string[];
  readonly format?: TextFormat;
  readonly formulaGuard: boolean;
}

export function addJoins(program: Command, cli: Invocation): void {
  const states = ["matched", "pending", "expired"];
  program
    .command("joins")
    .summary("list the records that have no partner, and why")
    .description("Lists a job's unmatched records, each with its reason and deadline. It needs no run to be alive.")
    .argument("<job>", "the job's name")
    .option("--join <name>", "only this join")
    .addOption(new Option("--side <side>", "only this side").choices(["left", "right"]))
    .addOption(new Option("--state <state>", "only this state; by default, pending and expired").choices(states))
    .option("--key <value>", "tell one key's story; repeat it for a key of several columns", repeated)
    .addOption(new Option("--summary", "give counts, match rates and the delay between partners").conflicts("key"))
    .addOption(fromOption())
    .addOption(toOption())
    .option("-n, --limit <records>", "the size of a page (default: 100)", wholeNumber(1))
    .option("--after <cursor>", "the page that follows this cursor")
    .addOption(new Option("-f, --format <format>", "by default, a table").choices(["table", "json", "jsonl", "csv"]))
    .addOption(formulaGuardOption())
    .addHelpText(
      "after",
      examples(
        "joins reconciled --summary",
        "joins reconciled --side left --state expired --format csv",
        "joins reconciled --key order-17",
      ),
    )
    .action((job: string, flags: Flags) => joins(cli, job, flags));
}

async function joins(cli: Invocation, job: string, { format: asked, formulaGuard, ...flags }: Flags): Promise<void> {
  const format = chooseFormat(asked, cli.json);
  const report = await cli.withProject((continuum, { config }) =>
    continuum.joins(job, { ...flags, key: parseKey(config, { job, kind: "join", step: flags.join }, flags.key) }),
  );
  if (format === "json") return cli.report(report, describeJoins, true);
  if (format === "table") await cli.report(report, describeJoins);
  else {
    const records = (report.records ?? []).map((record) => (format === "csv" ? recordRow(record) : { ...record }));
    const rows = report.joins ? summaryRows(report.joins) : records;
    const columns = report.joins ? summaryColumnsOf(report.joins) : withMiss(recordColumns, report.records ?? []);
    for await (const chunk of encodeRows([rows], { format, columns, formulaGuard })) {
      await write(process.stdout, chunk, cli.signal);
    }
  }
  if (report.next) cli.note(`There are more. For the next page, add: --after ${printable(shellWord(report.next))}`);
}
