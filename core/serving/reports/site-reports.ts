/** What a query over sites did. */
export interface Explanation {
  readonly transfers: readonly Transfer[];
  readonly joins: readonly JoinChoice[];
  /** Exports whose site was down. The rows lack them, and are `partial`. */
  readonly missing: readonly { readonly site: string | null; readonly name: string; readonly problem: string }[];
  readonly estimatedBytes: number;
  readonly bytes: number;
}

/** Rows that went from the site that answered for an export to another. */
export interface Transfer {
  readonly name: string;
  /** `parts` are partial aggregates, which the receiver merges. */
  readonly gives: "rows" | "parts" | "joined rows" | "joined parts";
  readonly from: string;
  readonly to: string;
  /** The sites that forwarded the request. */
  readonly via: readonly string[];
  readonly estimatedBytes: number;
  readonly bytes: number;
}

export interface JoinChoice {
  readonly name: string;
  readonly chosen: "left to right" | "right to left" | "both to the asker";
  /** Cheapest first. `refused` says why one that was tried was not allowed. */
  readonly options: readonly {
    readonly strategy: JoinChoice["chosen"];
    readonly estimatedBytes: number;
    readonly refused?: string;
  }[];
}
