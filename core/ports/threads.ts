/** Threads that each do one kind of work, away from the thread that runs the ticks. Work and its result are plain data. */
export interface Threads<Work, Result> {
  /** How many pieces of work can be under way at once. */
  readonly count: number;
  /** Gives undefined, having done nothing, if no thread can be started. The caller then does the work itself. */
  run(work: Work): Promise<Result | undefined>;
}
