import { readFile, writeFile } from "node:fs/promises";
import type { Command } from "commander";
import { invalid } from "../../../core/base/errors.ts";
import type { FeedPage } from "../../../core/serving/reports/reports.ts";
import type { Continuum } from "../../continuum.ts";
import type { Invocation } from "../invocation.ts";
import { examples, repeated, wholeNumber } from "../options.ts";
import { jsonText } from "../output/text.ts";
import { writeWholeFile } from "../output/whole-file.ts";
import { write } from "../output/write.ts";

interface Flags {
  readonly after?: string;
  readonly from?: string;
  readonly cursorFile?: string;
  readonly stream?: string[];
  readonly limit?: number;
  readonly once?: boolean;
}

const pageRecords = 5000;

export function addTail(program: Command, cli: Invocation): void {
  program
    .command("tail")
    .summary("follow every stream as one feed")
    .description(
      "Prints every stream's records as JSON Lines, through both tiers, and then waits for what a run reads next. " +
        'Offsets that no tier has are a line with "hole". With --json, each line is a page, with its cursor.',
    )
    .option("--after <cursor>", "go on from a cursor (default: the start)")
    .option("--from <time>", "begin with what was committed at this time")
    .option("--cursor-file <file>", "go on from the cursor in this file, and keep it up to date")
    .option("--stream <name>", "only this stream; may be repeated", repeated)
    .option("-n, --limit <records>", "stop after this many records", wholeNumber(1))
    .option("--once", "stop at the end of what has been read")
    .addHelpText("after", examples("tail --from now", "tail --once --cursor-file audit.cursor >> audit.jsonl"))
    .action(async (flags: Flags) => {
      if (!flags.once) cli.runUntilStopped();
      await cli.withProject((continuum) => tail(cli, continuum, flags));
    });
}

async function tail(cli: Invocation, continuum: Continuum, flags: Flags): Promise<void> {
  const { cursorFile, once } = flags;
  const saved = cursorFile === undefined ? undefined : await savedCursor(cursorFile);
  if (saved && (flags.from !== undefined || flags.after !== undefined))
    cli.note(`Going on from the cursor in ${cursorFile}, so --from and --after don't apply. Delete it to begin anew.`);
  let start: Pick<Flags, "after" | "from"> = saved ? { after: saved } : flags;
  let left = flags.limit ?? Infinity;
  try {
    let isDone = false;
    while (!isDone) {
      const { after, from } = start;
      const limit = Math.min(left, pageRecords);
      const page = await continuum.readAll({
        after,
        from,
        limit,
        streams: flags.stream,
        wait: once ? "0s" : "30s",
        signal: cli.signal,
      });
      left -= page.records.length;
      isDone = left <= 0 || (once === true && !page.more);
      const hasContent = page.records.length + page.holes.length > 0;
      // A signal takes effect only after the page is printed, so that the cursor matches the output exactly.
      if (hasContent || isDone) await write(process.stdout, cli.json ? `${jsonText(page)}\n` : linesOf(page));
      start = { after: page.cursor };
      if (cursorFile !== undefined && page.cursor !== after)
        await writeWholeFile(cursorFile, (draft) => writeFile(draft, `${page.cursor}\n`));
      cli.signal.throwIfAborted();
    }
  } finally {
    if (start !== flags && cursorFile === undefined && !cli.json)
      cli.note(`To go on from here: --after ${start.after}`);
  }
}

function linesOf({ holes, records }: FeedPage): string {
  return [...holes.map((hole) => ({ hole })), ...records].map((line) => `${jsonText(line)}\n`).join("");
}

function savedCursor(file: string): Promise<string | undefined> {
  return readFile(file, "utf8").then(
    (text) => text.trim(),
    (error: NodeJS.ErrnoException) => {
      if (error.code === "ENOENT") return undefined;
      throw invalid(`${file} can't be read (${error.code}).`, "Give a file that tail has written, or a new one.");
    },
  );
}
