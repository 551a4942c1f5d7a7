import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { limits } from "../../core/base/limits.ts";
import { confirmation } from "../../core/catalog/stream/confirmed-time.ts";
import { contentOf } from "../laws/tables.ts";
import { erasingCommand } from "./erasing.ts";
import { IcebergLaws, icebergEveryMs } from "./iceberg.ts";
import { Laws } from "./laws.ts";
import { Observer } from "./observer.ts";
import { sealingCommand } from "./sealing.ts";
import { SimulatedProcess } from "./simulated-process.ts";
import { World } from "./world.ts";

const usualLimits = { ...limits };
const usualConfirmation = { ...confirmation };
/** Longer than a re-run's fence, which is the longest that anything waits for a process that has died. */
const recoveryMsMax = 2 * limits.fenceMs;
/** A run with nothing to do only polls, so it makes few calls to its ports in a second. */
const callsAtRestMax = 100;

/** Plays one scenario. The outcome has a `failure` if any rule was broken. */
export async function simulate(scenario, seed, scratch, say) {
  Object.assign(limits, usualLimits, scenario.limits);
  Object.assign(confirmation, usualConfirmation, scenario.confirmation);
  const root = mkdtempSync(join(scratch, "world-"));
  const world = new World(scenario, seed, root, say);
  await world.connect();
  const observer = await Observer.open(world);
  await new Simulation(world, new Laws(world, observer), scenario.iceberg && new IcebergLaws(world, observer))
    .play()
    .catch((error) => world.fail(error));
  const outcome = { digest: world.digest(), counts: world.counts, writes: world.writes };
  await observer.close();
  await world.close();
  rmSync(root, { recursive: true, force: true });
  return { ...outcome, failure: world.failure && (world.failure.stack ?? String(world.failure)) };
}

class Simulation {
  /** The machines on which a supervisor keeps a run alive. */
  #machines = ["first"];
  #runners = [];

  constructor(world, laws, icebergLaws) {
    Object.assign(this, { world, laws, icebergLaws });
    world.version = 0;
  }

  async play() {
    const { world } = this;
    this.#restart();
    world.client?.run().catch((error) => world.fail(error));
    for (const { upsets, arrivals, trickle, ms, restarts } of world.scenario.steps) {
      for (const arrival of arrivals) await this.#append(arrival);
      for (const upset of upsets) await this.#upset(upset);
      if (restarts) this.#restart();
      for (const arrival of trickle) {
        await this.#pass(arrival.afterMs);
        await this.#append(arrival);
      }
      await this.#pass(ms);
      await this.laws.checkStep();
      await this.icebergLaws?.checkStep();
    }
    if (world.scenario.advanceTo !== undefined) await this.#upset({ kind: "advance", machine: "first" });
    await this.#recover();
    await this.laws.checkStep();
    await this.laws.checkEnd();
    if (!this.icebergLaws) return;
    await this.#pass(limits.leaseMs + 3 * icebergEveryMs);
    await this.icebergLaws.checkStep();
    await this.icebergLaws.checkEnd();
  }

  async #append({ stream, partition, tick, k, v, change }) {
    const { world } = this;
    if (!world.streams.some(({ name }) => name === stream)) return;
    await world.log.add({ ...contentOf([stream, partition, tick, k, v, change], world.timeOf(tick)), partition });
    if (typeof change === "string") world.count(change);
    world.say(`appended to ${stream}/${partition}: ${JSON.stringify({ tick, k, v, change })}`);
  }

  async #pass(ms, isDone = () => false) {
    await this.world.time.pass(ms, () => this.world.failure !== undefined || isDone());
    if (this.world.failure) throw this.world.failure;
  }

  #restart() {
    for (const [at, machine] of this.#machines.entries())
      if (!this.#runners[at]?.isAlive)
        this.#runners[at] = new SimulatedProcess(this.world, { machine, version: this.world.version });
  }

  async #upset(upset) {
    const { world } = this;
    const { kind, stream, partition, ms } = upset;
    if (stream && !world.streams.some(({ name }) => name === stream)) return;
    world.say(JSON.stringify(upset));
    if (kind !== "write fault") world.count(kind);
    switch (kind) {
      case "write fault":
        return this.#arm(this.#runners[upset.runner] ?? this.#runners[0], upset);
      case "second runner":
        this.#machines[1] = upset.machine;
        this.#restart();
        if (upset.pauseFirst === false) return;
        this.#arm(this.#runners[0], { fault: "pause", writes: upset.pauseFirst });
        // Until just before it wakes, so that the next records come as it does.
        return this.#pass(limits.leaseMs + 1000);
      case "store down":
      case "store slow":
      case "catalog down":
        world.troubledUntil[kind] = world.time.elapsed + ms;
        return;
      case "clock jump":
        world.time.origin += ms;
        return;
      case "unreachable":
      case "open transaction":
        return world.log.trouble(upset);
      case "retention":
      case "recreate":
        await this.#pass(upset.after);
        return kind === "retention" ? world.log.expire(stream, partition) : world.log.create(stream);
      case "delete cache":
        return world.deleteCache(upset.machine);
      case "kill":
        // A view may have shown the newest records by then, and no commit have them yet.
        await this.#pass(upset.afterMs);
        return this.#runners[0].crash();
      case "new version":
        world.version = 1;
        if (upset.stopsOld) this.#runners[0].crash();
        this.#runners[0] = undefined;
        return this.#restart();
      default:
        return this.#command(upset);
    }
  }

  #arm(target, { fault, writes, fromUpload }) {
    target.armed = fault && { fault, writes, fromUpload };
  }

  #command(upset) {
    const { world } = this;
    const range = { from: world.timeOf(upset.from), to: world.timeOf(upset.from + upset.ticks) };
    const command = {
      rerun: (app, jobs, signal) => app.rerun(jobs[upset.job] ?? jobs.at(-1), { ...range, signal }),
      async advance(app) {
        world.advancedTo = world.timeOf(world.scenario.advanceTo);
        for (const { name } of world.streams) await app.advance(name, world.advancedTo);
      },
      seal: sealingCommand(world, upset),
      unseal: sealingCommand(world, upset),
      erase: erasingCommand(world, upset),
      archive: (app, _, signal) => app.archive({ signal }),
      "run once": (app, _, signal) => app.run({ once: true, signal }),
    }[upset.kind];
    this.#arm(new SimulatedProcess(world, { machine: upset.machine, version: world.version, command }), upset);
  }

  /** Faults stop, and the runs must finish by themselves. A pause that has begun takes its course. */
  async #recover() {
    const { world, laws } = this;
    world.say("faults stop");
    world.troubledUntil = {};
    world.log.heal();
    for (const each of world.processes) each.armed = undefined;
    const began = world.time.elapsed;
    let callsAtRest = 0;
    // Some work shows only once it is done, such as telling a sink of a new status, so the rest must last a while.
    for (let [stamp, rests] = [0, 0]; rests < 2; ) {
      this.#restart();
      const { calls } = world;
      await this.#pass(1100);
      callsAtRest = world.calls - calls;
      const isBusy = world.processes.some(
        ({ isAlive, command, pausedUntil }) => isAlive && (command || pausedUntil > world.time.elapsed),
      );
      const left = isBusy ? "a command or a pause has not ended" : (laws.unsettled() ?? this.#unheard());
      rests = left === undefined && (rests === 0 || stamp === this.#progress()) ? rests + 1 : 0;
      stamp = this.#progress();
      assert(world.time.elapsed - began < recoveryMsMax, `Long after the faults stopped, ${left ?? "work goes on"}.`);
    }
    const runs = world.processes.filter(({ isAlive }) => isAlive);
    assert(callsAtRest <= callsAtRestMax * runs.length, `with nothing to do, the runs made ${callsAtRest} calls`);
  }

  /** A sink's lease may be a dead process's for a while yet. */
  #unheard() {
    const { snapshot, processes } = this.world;
    const isDead = ({ pid }) => !processes[pid - 1].isAlive;
    const isFailing = snapshot.all("sink", "subject").some(({ failure }) => failure);
    const isUnfed = snapshot
      .ids("sink", "subject")
      .some((name) => !snapshot.get("lease", `sink "${name}" of job "subject"`));
    // Nobody takes over the lease of a dead process's cache, of an erasure that it had not begun, or of a table that is up to date.
    const ofWork = snapshot.ids("lease").filter((name) => !/^(cache|the erasure|the Iceberg table) /.test(name));
    return isFailing || isUnfed || ofWork.some((name) => isDead(snapshot.get("lease", name)))
      ? "a lease or a sink has not come back"
      : undefined;
  }

  #progress() {
    const { snapshot } = this.world;
    return JSON.stringify([snapshot.all("stream"), snapshot.all("sink", "subject")]);
  }
}
