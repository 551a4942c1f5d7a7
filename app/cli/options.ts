import { InvalidArgumentError, Option } from "commander";

export interface RangeFlags {
  readonly from?: string;
  readonly to?: string;
}

export const fromOption = (): Option => new Option("--from <time>", "the start of the range (default: the beginning)");
export const toOption = (): Option => new Option("--to <time>", "its end, which is left out (default: no end)");

/** A parser for an option that takes a whole number. */
export function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number, ${least} or more.`);
  };
}

/** A parser for an option that may be given several times. */
export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}

/** For `addHelpText("after", ...)`. Each line is what follows the word `continuum`. */
export function examples(...lines: readonly string[]): string {
  return `\nExamples:\n${lines.map((line) => `  continuum ${line}`).join("\n")}`;
}
