import { ContinuumError } from "../../core/base/errors.ts";
import { explainFullDisk } from "../../core/base/full-disk.ts";
import type { SqlError } from "../../core/serving/sql/statement.ts";
import { printable } from "./output/text.ts";

const kinds: readonly unknown[] = ["invalid", "unavailable", "conflict", "damaged", "bug"];

/** Checks the shape, since a config may import its jobs from a package with its own copy of the class. */
export function isContinuumError(error: unknown): error is ContinuumError {
  return error instanceof Error && "kind" in error && kinds.includes(error.kind) && "remedy" in error;
}

/** An error that we foresaw is one line, with any place in a query under it. Any other keeps its stack, which a report of it will need. */
export function describeFailure(thrown: unknown): { readonly status: number; readonly text: string } {
  const error = explainMissingBinary(explainFullDisk(thrown, "a file that the command was making"));
  if (isContinuumError(error)) {
    const excerpt = (error as Partial<SqlError>).place?.excerpt.split("\n") ?? [];
    const lines = [error.message.replace(/\s*\n\s*/g, " "), ...excerpt.map((line) => `  ${line}`)];
    return { status: exitStatusOf(error), text: lines.map(printable).join("\n") };
  }
  if (error instanceof Error && "syscall" in error) return { status: 1, text: printable(error.message) };
  const text = error instanceof Error ? (error.stack ?? error.message) : String(error);
  return { status: 1, text: text.split("\n").map(printable).join("\n") };
}

/** The statuses that `--help` lists: 3 for `--require` not met, 2 for wrong usage or config, and 1 for a failure. */
function exitStatusOf(error: ContinuumError): number {
  if (error.name === "IncompleteError") return 3;
  return error.kind === "invalid" ? 2 : 1;
}

/** How the loaders of SQLite's and DuckDB's binaries say that they found none. */
const noBinary = /^(No native build was found|Cannot find module '@duckdb\/node-bindings-)/;

function explainMissingBinary(error: unknown): unknown {
  if (!(error instanceof Error)) return error;
  if (!noBinary.test(error.message) && !("code" in error && error.code === "ERR_DLOPEN_FAILED")) return error;
  return new ContinuumError("unavailable", {
    problem: `A native library can't be loaded on ${process.platform} ${process.arch}: ${error.message.split("\n")[0]}.`,
    remedy: "Install Continuum again on this machine, with its optional dependencies.",
    cause: error,
  });
}
