import { Console } from "node:console";
import { dirname } from "node:path";
import { ContinuumError } from "../../core/base/errors.ts";
import type { Logger } from "../../core/base/logger.ts";
import type { Progress } from "../../core/base/progress.ts";
import type { Config } from "../config.ts";
import type { Continuum } from "../continuum.ts";
import type { OpenProject } from "../open-project.ts";
import { findConfig, loadConfig } from "./load-config.ts";
import { createLogger, type LogLevel } from "./output/logger.ts";
import { ProgressBar } from "./output/progress-bar.ts";
import { jsonText } from "./output/text.ts";
import { removeDrafts } from "./output/whole-file.ts";
import { write } from "./output/write.ts";
import { watchSignals } from "./signals.ts";

export interface GlobalOptions {
  readonly config?: string;
  readonly json?: boolean;
  readonly logLevel?: LogLevel;
}

export interface Project {
  readonly config: Config;
  /** The config's file, and its folder. */
  readonly file: string;
  readonly root: string;
  readonly logger: Logger;
}

export interface OpenedProject extends Project {
  /** For a command that needs more than the public API gives, such as a query's rows as text. */
  readonly opened: OpenProject;
}

/** What every command has: the global options, the project, the terminal, and the request to stop. */
export class Invocation {
  readonly #options: () => GlobalOptions;
  readonly #stop = new AbortController();
  readonly #bar = new ProgressBar(process.stderr);
  #runsUntilStopped = false;
  #requiresCatalog = true;
  #readerLeft = false;

  constructor(options: () => GlobalOptions) {
    this.#options = options;
    watchSignals((signal) => this.#interrupt(signal), removeDrafts);
    process.stderr.on("error", () => {});
    process.stdout.on("error", (error: NodeJS.ErrnoException) => {
      this.#readerLeft ||= error.code === "EPIPE";
      this.#stop.abort(error);
    });
  }

  get options(): GlobalOptions {
    return this.#options();
  }

  get json(): boolean {
    return this.options.json === true;
  }

  /** Aborts on SIGINT, on SIGTERM, and when standard output can take no more. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** Spread it into the options of any long call. */
  get work(): { readonly signal: AbortSignal; readonly onProgress: (progress: Progress) => void } {
    return { signal: this.signal, onProgress: (progress) => this.#bar.show(progress) };
  }

  /** Whether the stop is no failure: a signal ended a command that runs until stopped, or a `| head` had enough. */
  get stoppedAsAsked(): boolean {
    return this.#readerLeft || (this.#runsUntilStopped && this.signal.aborted);
  }

  runUntilStopped(): void {
    this.#runsUntilStopped = true;
  }

  /** For a command whose work waits for a catalog that is down, and whose health route must answer meanwhile. */
  openWithoutCatalog(): void {
    this.#requiresCatalog = false;
  }

  /** Loads the config, and connects to nothing. */
  async loadProject(level: LogLevel = "warn"): Promise<Project> {
    // What a user's code prints must not land among the data.
    if (this.json || level === "warn") globalThis.console = new Console(process.stderr);
    const file = findConfig(this.options.config);
    const [config, logger] = await Promise.all([
      loadConfig(file),
      createLogger(this.options.logLevel ?? level, (line) => this.note(line)),
    ]);
    return { config, file, root: dirname(file), logger };
  }

  /** Opens the project for `action`, and closes it whatever happens. */
  async withProject<T>(
    action: (continuum: Continuum, project: OpenedProject) => Promise<T>,
    level?: LogLevel,
  ): Promise<T> {
    const project = await this.loadProject(level);
    const { checkedOperations, openProject } = await import("../open.ts");
    this.signal.throwIfAborted();
    const { config, root, logger } = project;
    const opened = await openProject(config, {
      root,
      logger,
      signal: this.signal,
      requireCatalog: this.#requiresCatalog,
    });
    const continuum = await checkedOperations(opened);
    try {
      this.signal.throwIfAborted();
      return await action(continuum, { ...project, opened });
    } finally {
      this.#bar.clear();
      await continuum.close();
    }
  }

  /** Prints a report: as JSON with `--json`, and otherwise as `describe` words it. */
  async report<T>(report: T, describe: (report: T) => string, json = this.json): Promise<void> {
    this.#bar.clear();
    await write(process.stdout, `${json ? jsonText(report, 2) : describe(report)}\n`);
  }

  /** A line on standard error, clear of the progress bar. */
  note(line: string): void {
    this.#bar.clear();
    process.stderr.write(`${line}\n`);
  }

  async flush(): Promise<void> {
    this.#bar.clear();
    await Promise.allSettled([write(process.stdout, "", this.signal), write(process.stderr, "")]);
  }

  #interrupt(signal: NodeJS.Signals): void {
    if (process.stderr.isTTY) this.note("Stopping. Press Ctrl-C again to exit at once.");
    this.#stop.abort(
      new ContinuumError("unavailable", {
        problem: `Stopped by ${signal} before the work was done.`,
        remedy: "What was committed stays; run the command again to finish.",
      }),
    );
  }
}
