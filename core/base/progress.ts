/** Work that is under way, for a progress bar. */
export interface Progress {
  readonly task: string;
  readonly done: number;
  readonly total: number;
}
