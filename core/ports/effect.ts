/** Makes a sink an effect: the engine remembers the rows that it is given, and decides by these which calls are due. */
export interface EffectRules {
  /** Whether an `_id` is given at most once. */
  readonly once: boolean;
  /** Whether it is told when a row that it was given goes away. */
  readonly withdraws: boolean;
  /** A row that it has not been given is skipped once it is this old. */
  readonly skipOlderThanMs: number | undefined;
}
