import { type Command, InvalidArgumentError } from "commander";
import type { DiffOptions } from "../../continuum.ts";
import type { Invocation } from "../invocation.ts";
import { examples, fromOption, repeated, toOption } from "../options.ts";
import { addListingOptions, type ListingFlags, listingOf } from "../output/changes.ts";
import { describeDiff } from "../wording/diff.ts";
import { decimalOption, encodingOption, quotesOption } from "./ingest.ts";

interface Flags extends Omit<DiffOptions, "columns" | "limit">, ListingFlags {
  readonly column?: Readonly<Record<string, string>>;
}

function columnName(text: string, earlier: Flags["column"] = {}): Record<string, string> {
  const [, own, other] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (own !== undefined && other !== undefined) return { ...earlier, [own]: other };
  throw new InvalidArgumentError("Give the job's name for it and then the other side's, as in windowStart=day.");
}

function amount(text: string): number {
  if (/^(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a number that is zero or more, such as 0.01.");
}

export function addDiff(program: Command, cli: Invocation): void {
  const command = program
    .command("diff")
    .summary("compare a job's results with another job's, or with a file")
    .description(
      "Compares a job's stored rows with another job's or a file's, in the columns that both have, and exits with 3 if they differ. \"Before\" is the other side: a row is added if only the job has it.",
    )
    .argument("<job>", "the job's name")
    .argument("<other>", "a job; or CSV, JSON or Parquet as for ingest: a file, a folder, an s3:// prefix, or -")
    .addOption(fromOption())
    .addOption(toOption())
    .option("--key <columns>", "pair rows by these columns, with commas between (default: window and group)", repeated)
    .option("--column <name=other>", "what the other side calls one of the job's columns; repeatable", columnName)
    .option("--tolerance <amount>", "take numbers that are at most this far apart as the same", amount)
    .option("--time-format <pattern>", "how the file writes times, such as %d/%m/%Y, if it leaves doubt")
    .option("--zone <name>", "the zone of the file's times that have no offset, such as Europe/Berlin")
    .addOption(decimalOption())
    .addOption(quotesOption())
    .addOption(encodingOption());
  addListingOptions(command)
    .addHelpText(
      "after",
      examples(
        "diff daily nightly.csv --column windowStart=day --tolerance 0.01",
        "diff daily-v2 daily --from now-30d --output changes.csv",
        "diff priced s3://lake/priced/ --key orderId",
      ),
    )
    .action(async (job: string, other: string, flags: Flags) => {
      const options = { ...flags, columns: flags.column, ...listingOf(cli, flags), signal: cli.signal };
      const report = await cli.withProject((continuum) => continuum.diff(job, other, options));
      await cli.report(report, describeDiff);
      if (!report.same) process.exitCode = 3;
    });
}
