import { createReadStream, createWriteStream } from "node:fs";
import { tmpdir } from "node:os";
import { pipeline } from "node:stream/promises";
import { type Command, Option } from "commander";
import { invalid } from "../../../core/base/errors.ts";
import type { Result } from "../../operations/result.ts";
import type { Invocation } from "../invocation.ts";
import { chooseFormat, type Format, formatOfFile, formulaGuardOption } from "./rows.ts";
import { plural } from "./text.ts";
import { withDraft, writeWholeFile } from "./whole-file.ts";
import { write } from "./write.ts";

const formats: readonly Format[] = ["table", "json", "jsonl", "csv", "parquet", "arrow"];

export interface OutputFlags {
  readonly format?: Format;
  readonly output?: string;
  readonly formulaGuard: boolean;
}

/** Where a command's rows go, and in what format. */
export interface Output {
  readonly format: Format;
  /** With none, they go to standard output. */
  readonly file: string | undefined;
  readonly formulaGuard: boolean;
}

/** Gives a command that prints a query's rows the options which say how, and where. */
export function addOutputOptions(command: Command): Command {
  return command
    .addOption(new Option("-f, --format <format>", "by default a table, or what --output ends in").choices(formats))
    .option("-o, --output <file>", "write to this file, whole or not at all")
    .addOption(formulaGuardOption());
}

/** What those options ask for. Call it before opening the project, so that wrong usage is refused at once. */
export function outputOf(cli: Invocation, flags: OutputFlags): Output {
  const file = flags.output === "-" ? undefined : flags.output;
  const format =
    file === undefined
      ? chooseFormat(flags.format, cli.json)
      : (flags.format ?? formatOfFile(file) ?? chooseFormat(undefined, cli.json));
  if (file === undefined && process.stdout.isTTY && (format === "parquet" || format === "arrow")) {
    throw invalid(`The ${format} format is not text.`, "Give --output FILE, or send it to a pipe.");
  }
  return { format, file, formulaGuard: flags.formulaGuard };
}

/** Runs a query, writes its rows, and tells the user how many there were. It also gives that number. */
export async function printResult(cli: Invocation, result: Result, output: Output): Promise<number> {
  const { format, file } = output;
  const rowCount = await (format === "parquet"
    ? writeParquet(cli, result, output)
    : writeChunks(cli, result, { ...output, format }));
  if (file === undefined) {
    if (format === "table" && process.stderr.isTTY) cli.note(plural(rowCount, "row"));
  } else if (cli.json) await cli.report({ output: file, format, rowCount }, String);
  else cli.note(`Wrote ${plural(rowCount, "row")} to ${file}.`);
  return rowCount;
}

async function writeParquet(cli: Invocation, result: Result, { file }: Output): Promise<number> {
  let rowCount = 0;
  const fill = async (draft: string): Promise<void> => {
    rowCount = await result.toParquet(draft);
  };
  if (file !== undefined) await writeWholeFile(file, fill);
  else await withDraft(tmpdir(), (draft) => fill(draft).then(() => print(createReadStream(draft), cli.signal)));
  return rowCount;
}

async function writeChunks(
  cli: Invocation,
  result: Result,
  { format, file, formulaGuard }: Output & { readonly format: Exclude<Format, "parquet"> },
): Promise<number> {
  // This loads DuckDB, which a command that only prints its help must not wait for.
  const { encodeArrow, encodeText } = await import("./encode-result.ts");
  let rowCount = 0;
  const chunks = result.read((evaluated) => {
    rowCount = evaluated.table.rows;
    // Arrow's file layout needs a reader that can seek, so a pipe gets its stream layout.
    if (format === "arrow") return encodeArrow(evaluated, file === undefined ? "stream" : "file");
    return encodeText(evaluated, { format, formulaGuard });
  });
  if (file === undefined) await print(chunks, cli.signal);
  else await writeWholeFile(file, (draft) => pipeline(chunks, createWriteStream(draft), { signal: cli.signal }));
  return rowCount;
}

async function print(chunks: AsyncIterable<string | Uint8Array>, signal: AbortSignal): Promise<void> {
  for await (const chunk of chunks) await write(process.stdout, chunk, signal);
}
