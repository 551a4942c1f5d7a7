import type { Command } from "commander";
import { addAdvance } from "./commands/advance.ts";
import type { Invocation } from "./invocation.ts";

/** In the order of `--help`. A command's file imports the engine only inside its action, so that help is quick. */
export const commands: readonly ((program: Command, cli: Invocation) => void)[] = [
  // One to a line.
  addAdvance,
];
