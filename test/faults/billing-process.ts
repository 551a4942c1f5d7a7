import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, onTestFinished } from "vitest";
import { phaseLine } from "./kills/phases.ts";

export const patiently = (probe) => expect.poll(probe, { timeout: 120_000, interval: 100 });

/** A process of `billing-run.ts`. */
export class BillingProcess {
  log = "";
  #child;

  constructor([command, ...args]) {
    this.#child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
    this.pid = this.#child.pid;
    /** Its exit code and signal, once all that it printed has been read. */
    this.ended = once(this.#child, "close");
    this.lines = createInterface(this.#child.stdout).on("line", (line) => {
      if (!phaseLine.test(line)) this.log += `${line}\n`;
    });
    onTestFinished(() => void this.#child.kill("SIGKILL"));
  }

  /** Has it run. With `isOnce` it catches up and exits, and with `erase` it erases that account and exits. */
  go(word = {}) {
    this.#child.stdin.write(JSON.stringify(word));
    return this;
  }

  /** Waits until it logs this, and forgets what it has logged. */
  async says(pattern) {
    await patiently(() => this.log).toMatch(pattern);
    this.log = "";
  }

  /** Gives false if it had just finished its work. */
  async killUnlessDone() {
    this.#child.kill("SIGKILL");
    const [code, signal] = await this.ended;
    if (code !== 0) expect(signal, `The process failed by itself.\n${this.log}`).toBe("SIGKILL");
    return code !== 0;
  }

  async kill() {
    expect(await this.killUnlessDone(), `The run ended by itself.\n${this.log}`).toBe(true);
  }
}
