/** The earliest event time that an operator has needed lately: in this period of the clock, or in the one before. */
export class EarliestNeed {
  readonly #periodMs: number;
  #periodStart = -Infinity;
  #current = -Infinity;
  #previous = -Infinity;

  constructor(periodMs: number) {
    this.#periodMs = periodMs;
  }

  get time(): number {
    return Math.min(this.#current, this.#previous);
  }

  /** Says whether this need began a new period. */
  note(time: number, now: number): boolean {
    if (Math.abs(now - this.#periodStart) < this.#periodMs) {
      this.#current = Math.min(this.#current, time);
      return false;
    }
    this.#previous = this.#current;
    this.#current = time;
    this.#periodStart = now;
    return true;
  }
}
