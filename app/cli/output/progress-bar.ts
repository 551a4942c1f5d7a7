import type { Progress } from "../../../core/base/progress.ts";
import { formatDuration } from "../../../core/base/time/duration.ts";
import { formatCount, printable } from "./text.ts";

interface Screen {
  readonly isTTY?: boolean;
  readonly columns?: number;
  write(text: string): unknown;
}

/** Work that ends sooner than this shows no bar. */
const quietMs = 300;
const redrawMs = 100;
const barWidth = 24;
const eraseLine = "\r\u001b[K";

/** One line that is redrawn in place. Off a terminal it writes nothing. */
export class ProgressBar {
  readonly #screen: Screen;
  readonly #now: () => number;
  readonly #starts = new Map<string, { readonly at: number; readonly done: number }>();
  #nextDraw: number;
  #visible = false;

  constructor(screen: Screen, now: () => number = () => performance.now()) {
    this.#screen = screen;
    this.#now = now;
    this.#nextDraw = now() + quietMs;
  }

  show({ task, done, total }: Progress): void {
    if (!this.#screen.isTTY) return;
    if (done >= total) {
      this.#starts.delete(task);
      this.clear();
      return;
    }
    const now = this.#now();
    const start = this.#starts.get(task) ?? { at: now, done };
    this.#starts.set(task, start);
    if (now < this.#nextDraw) return;
    this.#nextDraw = now + redrawMs;
    const share = Math.max(0, done / total);
    const bar = "#".repeat(Math.floor(share * barWidth)).padEnd(barWidth, "-");
    const seconds = Math.ceil(((total - done) * (now - start.at)) / (done - start.done) / 1000);
    const left = done > start.done ? `, ${formatDuration(seconds * 1000)} left` : "";
    const counts = `${formatCount(done)} of ${formatCount(total)}`;
    const line = `${printable(task)} [${bar}] ${Math.floor(share * 100)}% ${counts}${left}`;
    // A line that wrapped could not be erased.
    this.#screen.write(eraseLine + line.slice(0, (this.#screen.columns || 80) - 1));
    this.#visible = true;
  }

  clear(): void {
    if (this.#visible) this.#screen.write(eraseLine);
    this.#visible = false;
  }
}
