import { ContinuumError } from "../../core/base/errors.ts";
import { messageOf } from "../laws/tables.ts";

export const unavailable = (what: string) =>
  new ContinuumError("unavailable", { problem: `${what} failed.`, remedy: "It is a simulated fault." });

/** The embedded log, made to behave as one that somebody else runs. It remembers every record that it was given. */
export class FaultyLog {
  readonly label = "the simulated log";
  /** Each has the `topicId` that it went to, and is `dropped` once the log no longer has it. */
  readonly records = [];
  #real;
  #time;
  #incarnations = new Map();
  #trouble = new Map();
  #news = new AbortController();

  constructor(real, time) {
    [this.#real, this.#time] = [real, time];
  }

  async create(stream) {
    for (const record of this.records) record.dropped ||= record.stream === stream;
    for (const [place, { kind }] of this.#trouble)
      if (place.startsWith(stream) && kind === "open transaction") this.#trouble.delete(place);
    const incarnation = (this.#incarnations.get(stream) ?? 0) + 1;
    await this.#real.append(`${stream}-${incarnation}`, []);
    this.#incarnations.set(stream, incarnation);
  }

  async add(record) {
    const { stream, partition } = record;
    const { id: topicId, partitions } = await this.#real.describe(this.#topic(stream));
    const message = { partition, loggedAt: this.#time.now(), ...messageOf(record) };
    await this.#real.append(this.#topic(stream), [[message]]);
    const incarnation = this.#incarnations.get(stream);
    const offset = partitions[partition].end;
    this.records.push({ ...record, topicId, incarnation, offset, message });
    this.#news.abort();
    this.#news = new AbortController();
  }

  recordsOf(topicId, partition) {
    return this.records.filter((each) => each.topicId === topicId && each.partition === partition && !each.dropped);
  }

  /** Retention takes all but the partition's last record. */
  async expire(stream, partition) {
    const kept = this.records.filter((each) => each.stream === stream && each.partition === partition && !each.dropped);
    for (const record of kept.slice(0, -1)) record.dropped = true;
    if (kept.length > 0) await this.#real.trim(this.#topic(stream), partition, kept.at(-1).offset);
  }

  async trouble({ kind, stream, partition, ms }) {
    const { end } = (await this.#real.describe(this.#topic(stream))).partitions[partition];
    if (!this.#troubleAt(stream, partition))
      this.#trouble.set(`${stream}/${partition}`, { kind, stable: end, until: this.#time.elapsed + ms });
  }

  heal() {
    this.#trouble.clear();
  }

  async describe(stream) {
    const topic = await this.#real.describe(this.#topic(stream));
    const partitions = topic.partitions.map((state) => {
      const trouble = this.#troubleAt(stream, state.partition);
      if (trouble?.kind === "unreachable") return { partition: state.partition, unreachable: "It has no leader." };
      return trouble ? { ...state, stable: Math.max(trouble.stable, state.start) } : state;
    });
    return { ...topic, partitions };
  }

  async read(request, into) {
    if (this.#troubleAt(request.topic, request.partition)?.kind === "unreachable") throw unavailable("A fetch");
    return this.readPastFaults(request, into);
  }

  readPastFaults(request, into) {
    return this.#real.read({ ...request, topic: this.#topic(request.topic) }, into);
  }

  wait(topic, ends, timeoutMs, signal) {
    const isNew = ({ stream, partition, offset, dropped }) =>
      stream === topic && !dropped && offset >= ends.get(partition) && !this.#troubleAt(stream, partition);
    return this.#time.sleep(this.records.some(isNew) ? 0 : timeoutMs, AbortSignal.any([signal, this.#news.signal]));
  }

  #topic(stream) {
    return `${stream}-${this.#incarnations.get(stream)}`;
  }

  #troubleAt(stream, partition) {
    const trouble = this.#trouble.get(`${stream}/${partition}`);
    return trouble?.until > this.#time.elapsed ? trouble : undefined;
  }
}
