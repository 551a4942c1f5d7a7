import type { JoinChoice } from "../serving/reports/site-reports.ts";
import { rowBytes } from "./estimates.ts";
import type { Selection } from "./selection.ts";

/** One place to join two sites' exports. */
export interface JoinOption {
  readonly strategy: JoinChoice["chosen"];
  readonly estimatedBytes: number;
  /** Why it failed, if it was tried. */
  refused?: string;
}

/** The three places where a join can run, with the one that should move the fewest bytes first. */
export function joinOptions(left: Selection, right: Selection, asker: string, resultBytes: number): JoinOption[] {
  const bytesToJoinAt = (host: Selection, sent: Selection): number =>
    bytesToMove(sent, host.site) + (host.site === asker ? 0 : resultBytes);
  const options: JoinOption[] = [
    { strategy: "both to the asker", estimatedBytes: Math.round(bytesToMove(left, asker) + bytesToMove(right, asker)) },
    { strategy: "left to right", estimatedBytes: Math.round(bytesToJoinAt(right, left)) },
    { strategy: "right to left", estimatedBytes: Math.round(bytesToJoinAt(left, right)) },
  ];
  return options.sort((a, b) => a.estimatedBytes - b.estimatedBytes);
}

export function bytesToMove(side: Selection, toSite: string): number {
  return side.site === toSite ? 0 : side.rows * rowBytes(side.step.columns);
}
