import { setImmediate } from "node:timers/promises";
import { limits } from "./limits.ts";

/** Cuts a long loop into turns of the event loop, so that it holds up no tick for long. */
export class Turns {
  readonly #stepsPerLook: number;
  #steps = 0;
  #began = performance.now();

  /** The clock is read only once in this many steps of the loop. */
  constructor(stepsPerLook = 64) {
    this.#stepsPerLook = stepsPerLook;
  }

  /** Call it after each step. */
  isOver(): boolean {
    return ++this.#steps % this.#stepsPerLook === 0 && performance.now() - this.#began >= limits.turnMsMax;
  }

  async next(): Promise<void> {
    await setImmediate();
    this.#began = performance.now();
  }
}
