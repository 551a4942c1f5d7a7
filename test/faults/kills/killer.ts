import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect } from "vitest";
import { entriesOf } from "../../core/catalog-rows.ts";
import { leavers } from "./leavers.ts";

/** More than the head of three partitions reads after a restart, so the rest is a backlog. */
const backlogCharges = 9000;
const phaseWaitMsMax = 300_000;

/** Keeps a run going, and at times an `erase` beside it, and kills them. */
export class Killer {
  #billing;
  #random;
  #phases;
  #spare;
  #run;
  #eraser;
  /** The log of each `erase` that failed by itself. */
  #failures = [];

  constructor(billing, phases, random) {
    this.#phases = phases;
    this.#billing = billing;
    this.#random = random;
    this.#spare = billing.prepare();
  }

  get isRunning() {
    return this.#run !== undefined;
  }

  /** The leavers whose erasure the catalog remembers. An `erase` that was killed before that has changed nothing. */
  get erased() {
    const [values] = entriesOf(this.#billing.directory, "erasedValues");
    return leavers.slice(0, values?.hashes ?? 0);
  }

  /** Sends one SIGKILL, aimed at a phase or at no moment in particular. It gives the phases that its victim died in. */
  async kill(phase) {
    if (phase === "backlog") {
      await this.#billing.burst(backlogCharges);
      this.#billing.startFeeding();
    }
    this.#run ??= this.#start();
    const victim = phase === undefined ? await this.#anyMoment() : await this.#momentIn(phase);
    if (victim === this.#run) {
      await victim.kill();
      this.#run = undefined;
      if (!this.#eraser && this.#random.oneIn(10))
        rmSync(join(this.#billing.directory, "cache"), { recursive: true, force: true });
    } else if (!(await victim.killUnlessDone())) return this.kill(phase);
    return this.#phases.of(victim);
  }

  /** Gives a run that is left alone, once any `erase` has ended and at least one account is erased. */
  async cease() {
    this.#run ??= this.#start();
    if (this.erased.length === 0) this.#eraser ??= this.#startErasing();
    await this.#eraser?.ended;
    expect(this.#failures).toEqual([]);
    await this.#spare.kill();
    return this.#run;
  }

  #start(word) {
    const started = this.#phases.follow(this.#spare).go(word);
    this.#spare = this.#billing.prepare();
    return started;
  }

  #startErasing() {
    const { account } = leavers[this.erased.length] ?? leavers.at(-1);
    const eraser = this.#start({ erase: account });
    eraser.ended.then(([code]) => {
      if (code) this.#failures.push(eraser.log);
      this.#eraser = undefined;
    });
    return eraser;
  }

  async #anyMoment() {
    // Half the time it is delivering. Otherwise it may still be starting, or reading what it missed.
    if (this.#random.oneIn(2)) await this.#billing.progresses();
    await setTimeout(this.#random.below(1200));
    return this.#run;
  }

  async #momentIn(phase) {
    const isErase = phase.startsWith("erase");
    const entered = this.#phases.watch(phase);
    for (const end = Date.now() + phaseWaitMsMax; Date.now() < end; await setTimeout(1)) {
      if (isErase) this.#eraser ??= this.#startErasing();
      // The run finishes an erasure that was cut short, so it may be the one in that phase.
      const inside = [this.#run, this.#eraser].find((each) => each && each === entered());
      if (!inside) continue;
      await this.#phases.partWay(inside, phase, this.#random.below(1000) / 1000);
      // An erase relies on the run for its results and its sinks, so it must outlive that too.
      return isErase && this.#random.oneIn(4) ? this.#run : inside;
    }
    throw new Error(`No process came to "${phase}".\n${this.#run.log}\n${this.#eraser?.log ?? ""}`);
  }
}
