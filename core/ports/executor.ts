/** Names a piece of work. It is JSON, and holds no record: the catalog and the store have those. */
export type Reference = Readonly<Record<string, unknown>>;

/** How one worker's turn at an assignment ended. Unless it is `done`, it is offered again; `passed` means declined. */
export type AssignmentOutcome = "done" | "again" | "passed";

export interface Handlers {
  /**
   * Runs for as long as this worker has an assignment. `passes` counts the workers that have just declined it. The
   * name `duty` is public, so it stays.
   */
  duty(reference: Reference, passes: number, signal: AbortSignal): Promise<AssignmentOutcome>;
  /** Must be safe to run twice, even at the same time. It never rejects: a failure is a result like any other. */
  task(reference: Reference, signal: AbortSignal): Promise<Reference>;
}

/** Gives work to the workers of a queue, and gives it to another when one fails. */
export interface Executor {
  /** Names it in messages. Holds no secret. */
  readonly label: string;
  /** Sees that some worker has an assignment, until one says that it is done. Asking again changes nothing. */
  assign(queue: string, name: string, assignment: Reference): Promise<void>;
  /** Runs a task at least once. A second call under the name of one that is running joins it. */
  run(queue: string, name: string, task: Reference, signal: AbortSignal | undefined): Promise<Reference>;
  /** How many workers have been heard from lately. */
  workers(queue: string): Promise<number>;
  /** Takes assignments, and up to `tasksAtOnce` tasks at a time, until `signal` aborts. */
  serve(queue: string, handlers: Handlers, options: ServeQueue): Promise<void>;
  close(): Promise<void>;
}

export interface ServeQueue {
  readonly tasksAtOnce: number;
  readonly signal: AbortSignal;
}
