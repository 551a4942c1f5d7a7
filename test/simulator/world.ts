import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { embeddedLog, folder, job, sqlite } from "continuum-pipeline";
import { Snapshot } from "../../core/catalog/snapshot.ts";
import { allStreamsOf } from "../../core/operators/common/analysis/tree.ts";
import { planOf, streamsAndTablesOf } from "../laws/plan-twins.ts";
import { checkWrite } from "./commit-rules.ts";
import { EffectCalls } from "./effect-calls.ts";
import { callsBesideErasures, watchErasures } from "./erasing.ts";
import { FaultyLog } from "./faulty-log.ts";
import { Random } from "./random.ts";
import { partitions } from "./scenario.ts";
import { watchSeal } from "./sealing.ts";
import { sinks } from "./sinks.ts";
import { ViewClient } from "./view-client.ts";
import { VirtualTime } from "./virtual-time.ts";

/** Time passes only while every loop waits, so one that never does makes all of its calls at one moment. */
const callsAtOneMomentMax = 2000;

/** The new version has one more step, at the end of the last job or of the first. */
function recipeOf({ recipe, changesAbove }, version) {
  if (version === 0) return recipe;
  if (!changesAbove) return [...recipe, { op: "extend" }];
  const first = recipe.findIndex(({ op }) => op === "job");
  return recipe.with(first, { ...recipe[first], extends: true });
}

/** All that simulated processes share: time, the three tiers, the sink, and the record of what happened. */
export class World {
  time = new VirtualTime();
  processes = [];
  /** When each trouble of the store or the catalog ends. */
  troubledUntil = {};
  /** How often each notable thing happened. */
  counts = {};
  writes = 0;
  /** Calls to ports. */
  calls = 0;
  /** The catalog as committed. */
  snapshot = new Snapshot();
  /** Every state that it has had, by stamp. */
  history = new Map();
  /** By stream, the offsets that any commit has listed as read. */
  everRead = {};
  failure;
  #moment = { elapsed: 0, calls: 0 };
  #digest = createHash("sha256");

  constructor(scenario, seed, root, say = (_line) => {}) {
    const streams = streamsAndTablesOf(scenario, scenario.streamOptions);
    Object.assign(this, { scenario, root, random: new Random(~seed), sink: sinks[scenario.sink]?.() });
    this.effectCalls =
      scenario.effect && (scenario.erasing ? callsBesideErasures(this) : new EffectCalls(scenario.effect));
    this.say = (line) => say(`${String(this.time.elapsed).padStart(7)} ${line}`);
    const optionsAbove = { onChange: scenario.onChange, freshness: scenario.freshnessAbove };
    this.twins = [0, 1].map((version) => planOf(recipeOf(scenario, version), streams, scenario.scale[1], optionsAbove));
    this.jobs = [0, 1].map((version) => this.jobsOf(version).map(({ spec }) => spec));
    const plans = this.jobs[0].map(({ plan }) => plan);
    this.streams = streams.filter(({ spec }) => plans.flatMap(allStreamsOf).includes(spec));
    this.client = scenario.hasView && !this.streams[0].spec.table ? new ViewClient(this) : undefined;
  }

  async connect() {
    const context = { root: this.root, directory: this.root, clock: this.time };
    this.catalog = await sqlite().connect(context);
    this.store = await folder().connect(context);
    this.realLog = await embeddedLog({ partitions }).connect(context);
    this.log = new FaultyLog(this.realLog, this.time);
    for (const { name } of this.streams) await this.log.create(name);
  }

  /** The last is the subject, which has the sinks. Any others are the jobs that its plan was cut into, or read it. */
  jobsOf(version, sinks = []) {
    const { onChange, freshness, sealing } = this.scenario;
    const seal = sealing?.after && sealing;
    const { flow, above } = this.twins[version];
    const subject = job("subject", flow, { onChange, freshness, seal, sinks });
    const readers = sealing ? [job("booked", subject.adjustments(), { onChange: "rebuild" })] : [];
    return [...above.map((each) => each.job), ...readers, subject];
  }

  timeOf(tick) {
    return this.scenario.scale[0] + tick * this.scenario.scale[1];
  }

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  fail(error) {
    this.failure ??= error;
  }

  /** For a rule that is checked inside a call to a port, where the engine would take an error for a fault. */
  check(rule) {
    try {
      rule();
    } catch (error) {
      this.fail(error);
    }
  }

  noteCall() {
    const { elapsed } = this.time;
    if (elapsed !== this.#moment.elapsed) this.#moment = { elapsed, calls: this.calls };
    this.calls++;
    if (this.calls - this.#moment.calls < callsAtOneMomentMax) return;
    this.check(() => assert.fail("a loop spins without waiting"));
    for (const each of this.processes) each.crash();
  }

  async afterWrite(writer, what) {
    const changes = await this.catalog.changesSince(this.snapshot.stamp);
    const before = this.snapshot;
    this.snapshot = before.after(changes);
    this.history.set(this.snapshot.stamp, this.snapshot);
    const entries = changes.entries.map(({ collection, id, body }) => `${body ? "" : "-"}${collection}:${id}`);
    const line = `${writer.pid}: ${what} ${entries.join(" ")}`;
    this.say(line);
    this.#digest.update(`${this.time.elapsed} ${line}\n`);
    watchSeal(this, before, this.snapshot);
    watchErasures(this, writer, before, this.snapshot);
    this.check(() => checkWrite(this, writer, before, this.snapshot));
  }

  /** Equal for two runs only if they made the same writes at the same moments. */
  digest() {
    return this.#digest.copy().digest("hex").slice(0, 16);
  }

  deleteCache(machine) {
    rmSync(join(this.root, machine, "cache"), { recursive: true, force: true });
  }

  async close() {
    this.client?.stop();
    for (const each of this.processes) each.crash();
    await this.time.pass(600_000, () => this.processes.every(({ hasEnded }) => hasEnded));
    await this.catalog.close();
    await this.realLog.close();
  }
}
