import type { Command } from "commander";
import { parseKey } from "../config-lookup.ts";
import type { Invocation } from "../invocation.ts";
import { examples, repeated } from "../options.ts";
import { table } from "../output/table.ts";
import { jsonText } from "../output/text.ts";

interface Flags {
  readonly key?: readonly string[];
  readonly at?: string;
  readonly step?: string;
}

export function addState(program: Command, cli: Invocation): void {
  program
    .command("state")
    .summary("show a key's state in a process step")
    .description(
      "Shows the entries and pending timers that a job's process step holds for one key, now or at an earlier time.",
    )
    .argument("<job>", "the job's name")
    .option("--key <value>", "repeat it for a key of several columns; leave it out for a step with no key", repeated)
    .option("--at <time>", "the state after the records up to and including this time (default: all of them)")
    .option("--step <name>", "which process step, if the job has several")
    .addHelpText("after", examples("state balances --key acct-7", "state balances --key acct-7 --at 2024-03-01"))
    .action(async (job: string, { key, at, step }: Flags) => {
      const report = await cli.withProject((continuum, { config }) =>
        continuum.state(job, { key: parseKey(config, { job, kind: "process", step }, key), at, step }),
      );
      await cli.report(report, ({ step, entries, timers = [] }) => {
        const rows = Object.entries(entries).map(([name, value]) => [name, jsonText(value)]);
        const pending = timers.map(({ name, at }) => [name, at]);
        const tables = [
          ...(rows.length > 0 ? [table(["entry", "value"], rows)] : []),
          ...(pending.length > 0 ? [table(["timer", "at"], pending)] : []),
        ];
        return tables.join("\n\n") || `Step "${step}" holds nothing for that key.`;
      });
    });
}
