import { setMaxListeners } from "node:events";
import { join } from "node:path";
import { settingsOf } from "../../app/config.ts";
import { operationsOf } from "../../app/open.ts";
import { OpenProject } from "../../app/open-project.ts";
import { openRuntime } from "../../app/open-runtime.ts";
import { ContinuumError, SupersededError } from "../../core/base/errors.ts";
import { faultyPorts } from "./faulty-ports.ts";
import { watchTicks } from "./watch-ticks.ts";

const isClear = (error) => error instanceof ContinuumError && error.kind !== "bug" && error.kind !== "damaged";

/** The real engine, opened as a process of its own would open it. It can crash or be paused at any call to a port. */
export class SimulatedProcess {
  isAlive = true;
  hasEnded = false;
  /** The fault to come, after `writes` more writes. With `fromUpload`, the count begins at the next upload. */
  armed;
  pausedUntil = 0;
  liveJobs = new Set();
  /** In a world with a view, a live run has this once it can serve it. */
  view;
  #died = new AbortController();
  #isClosing = false;

  /** With no `command` it is a live run. */
  constructor(world, { machine, version, command }) {
    Object.assign(this, { world, machine, version, command, pid: world.processes.push(this) });
    setMaxListeners(0, this.#died.signal);
    this.#live(command ?? ((app, _, signal) => app.run({ rollback: true, signal })))
      .catch((error) => this.#judge(error))
      .finally(() => Object.assign(this, { isAlive: false, hasEnded: true }));
  }

  get died() {
    return this.#died.signal;
  }

  /** From here on none of its calls reaches a port, so what it does while it unwinds is never seen. */
  crash() {
    this.isAlive = false;
    this.#died.abort();
  }

  /** Comes before each call to a port. */
  async delay(ms) {
    await this.sleep(ms, this.#died.signal);
    this.checkAlive();
  }

  async sleep(ms, signal) {
    const { time } = this.world;
    await time.sleep(ms, signal);
    while (this.isAlive && this.pausedUntil > time.elapsed)
      await time.sleep(Math.min(this.pausedUntil - time.elapsed, 500), this.#died.signal);
  }

  checkAlive() {
    if (!this.isAlive) throw new Error("The process is dead.");
  }

  async #live(work) {
    const { world, pid, machine } = this;
    const { sink, effect, ...ports } = faultyPorts(this);
    const jobs = world.jobsOf(this.version, [sink, effect].filter(Boolean));
    const config = {
      jobs,
      ...ports,
      directory: join(world.root, machine),
      threads: 1,
      iceberg: world.scenario.iceberg,
    };
    const settings = settingsOf(config);
    let ids = 0;
    const host = {
      machine,
      pid,
      started: "0",
      isAlive: (other) => world.processes[other - 1]?.isAlive ?? false,
      newId: () => `${pid}x${++ids}`,
    };
    const clock = { now: () => world.time.now(), sleep: (ms, signal) => this.sleep(ms, signal) };
    const note = (details, message) => {
      if (!this.isAlive) return;
      world.say(`${pid}: ${message}`);
      if (details.err || details.kind === "damaged" || details.kind === "invalid")
        world.fail(details.err ?? new Error(message));
      // An older process that opened later has rolled a job back. A run of one job then ends, and is started again.
      if (message.includes("start it again with the new code") && this.version === world.version) this.crash();
      if (message.startsWith("Taking over")) world.count("takeover");
    };
    const logger = { debug() {}, info: note, warn: note, error: note };
    const runtime = await openRuntime(config, settings, { root: world.root, clock, logger }, host);
    watchTicks(this, runtime.ticker);
    const app = operationsOf(new OpenProject(runtime, settings));
    this.isOpen = true;
    if (world.client && !this.command) void this.#serveView(app);
    await work(app, jobs, this.#died.signal).finally(() => {
      this.#isClosing = true;
      return app.close();
    });
  }

  async #serveView(app) {
    // A view that starts later joins a head that may have records in hand.
    await this.sleep(this.world.random.pick(0, 0, 30, 60, 200), this.died);
    while (this.isAlive && !this.#isClosing && !this.view) {
      this.view = await app.view(this.world.client.request).catch((error) => this.judgeRequest(error));
      if (!this.view) await this.sleep(100, this.died);
    }
  }

  /** A request may fail, so long as it says why. */
  judgeRequest(error) {
    if (!this.isAlive || this.#isClosing) return;
    this.world.say(`${this.pid} refused a request: ${error.message}`);
    if (!isClear(error)) this.world.fail(error);
  }

  /** A live run may end only for a newer version. A command may give up, so long as it says why. */
  #judge(error) {
    if (!this.isAlive) return;
    this.world.say(`${this.pid} ended: ${error.message}`);
    if (error instanceof SupersededError || (isClear(error) && (this.command || !this.isOpen))) return;
    this.world.fail(error);
  }
}
