import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { type Command, Option } from "commander";
import { invalid } from "../../../core/base/errors.ts";
import type { Row } from "../../../core/base/schema/values.ts";
import type { AllChanges, ListingOptions, RowChange } from "../../../core/engine/compare/reports.ts";
import type { Invocation } from "../invocation.ts";
import { wholeNumber } from "../options.ts";
import { encodeRows, formatOfFile, formulaGuardOption } from "./rows.ts";
import { printable } from "./text.ts";
import { writeWholeFile } from "./whole-file.ts";

const formats = ["table", "json", "jsonl", "csv", "parquet"] as const;
type ChangesFormat = (typeof formats)[number];

/** Few enough that the counts above them stay on the screen. */
const rowsPrintedDefault = 20;

export interface ListingFlags {
  readonly limit?: number | undefined;
  readonly output?: string | undefined;
  readonly format?: ChangesFormat | undefined;
  readonly formulaGuard: boolean;
}

/** Gives a command that compares the options which say how many differences it lists, and where. */
export function addListingOptions(command: Command): Command {
  return command
    .option("-n, --limit <rows>", "list this many differences (default: 20, or 10000 with --json)", wholeNumber(0))
    .option("-o, --output <file>", "also write every difference to this file, whole or not at all")
    .addOption(new Option("-f, --format <format>", "that file's format, by default what it ends in").choices(formats))
    .addOption(formulaGuardOption());
}

/** What those options ask of the project's method. */
export function listingOf(cli: Invocation, flags: ListingFlags): ListingOptions {
  const { output, formulaGuard } = flags;
  const limit = flags.limit ?? (cli.json ? undefined : rowsPrintedDefault);
  if (output === undefined && flags.format === undefined) return { limit };
  if (output === undefined || output === "-")
    throw invalid("The report goes to standard output, so the rows need a file of their own.", "Give --output FILE.");
  const format = formats.find((each) => each === (flags.format ?? formatOfFile(output)));
  if (!format)
    throw invalid(
      `The name ${output} gives no format for differences.`,
      `Add --format with one of ${formats.join(", ")}.`,
    );
  return {
    limit,
    async onChanges(all) {
      await writeWholeFile(output, (draft) => {
        if (format === "parquet") return all.toParquet(draft);
        const batches = format === "json" || format === "jsonl" ? nested(all) : flattened(all);
        const chunks = encodeRows(batches, { format, columns: all.columns, formulaGuard });
        return pipeline(chunks, createWriteStream(draft), { signal: cli.signal });
      });
      if (!cli.json) cli.note(printable(`Wrote every difference to ${output}.`));
    },
  };
}

async function* nested(all: AllChanges): AsyncIterable<Row[]> {
  for await (const batch of all.batches()) yield batch.map((change) => ({ ...change }));
}

async function* flattened(all: AllChanges): AsyncIterable<Row[]> {
  const readers = all.columns.map((name) => [name, readerOf(name)] as const);
  for await (const batch of all.batches())
    yield batch.map((change) => Object.fromEntries(readers.map(([name, read]) => [name, read(change)])));
}

/** Reads a flat file's column, such as `change` or `before.total`, from a difference. */
function readerOf(name: string): (change: RowChange) => unknown {
  const side = (["before", "after"] as const).find((each) => name.startsWith(`${each}.`));
  if (!side) return (change) => Reflect.get(change, name);
  const column = name.slice(side.length + 1);
  return (change) => change[side]?.[column];
}
