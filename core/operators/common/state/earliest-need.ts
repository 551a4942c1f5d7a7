/** A period is divided into this many steps, so what is kept varies by an eighth, and doesn't double and halve. */
const stepsPerPeriod = 8;

interface Step {
  readonly began: number;
  earliest: number;
}

/**
 * The earliest event time that an operator has needed in the last period of the clock. The step before this one counts
 * however long ago it was, so that a stream with rare records needs no fill for each.
 */
export class EarliestNeed {
  readonly #periodMs: number;
  /** Those in which there was a need, oldest first. */
  #steps: Step[] = [];

  constructor(periodMs: number) {
    this.#periodMs = periodMs;
  }

  get time(): number {
    return this.#steps.length === 0 ? -Infinity : Math.min(...this.#steps.map(({ earliest }) => earliest));
  }

  /** Says whether this need began a new step. */
  note(time: number, now: number): boolean {
    const stepMs = this.#periodMs / stepsPerPeriod;
    const last = this.#steps.at(-1);
    if (last && Math.abs(now - last.began) < stepMs) {
      last.earliest = Math.min(last.earliest, time);
      return false;
    }
    const isKept = (step: Step): boolean => step === last || Math.abs(now - step.began) < this.#periodMs + stepMs;
    // Nothing is known of what was needed before the first step, so all times count for a whole period.
    const earlier = last ? this.#steps.filter(isKept) : [{ began: now, earliest: -Infinity }];
    this.#steps = [...earlier, { began: now, earliest: time }];
    return true;
  }
}
