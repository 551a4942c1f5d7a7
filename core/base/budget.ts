/** The part of the config that has the budget: that of live views, or that of requests over HTTP. */
export type BudgetName = "views" | "http";

/** What views, or requests over HTTP, may use. None of it is taken from the memory of jobs. */
export interface Budget {
  readonly name: BudgetName;
  readonly memoryBytes: number;
  readonly diskBytes: number;
  readonly timeMs: number;
}

export type Resource = "memory" | "disk" | "time";
