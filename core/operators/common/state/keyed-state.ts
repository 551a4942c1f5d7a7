import { deserialize, serialize } from "node:v8";
import { limits } from "../../../base/limits.ts";
import type { LiveRow } from "../../../base/live/values.ts";
import type { Ranges } from "../../../base/time/ranges.ts";
import { allTime, contains, subtract, until } from "../../../base/time/ranges.ts";
import type { SpilledEntry, SpillFile } from "../../../ports/spill-file.ts";
import { rowParser } from "../../../sql/live-rows.ts";
import type { Step } from "../../step.ts";
import { withFallbacks } from "../evaluation/fallbacks.ts";
import type { Push } from "../live/live-operator.ts";
import { NeedsBulk } from "../live/live-operator.ts";
import { EarliestNeed } from "./earliest-need.ts";
import type { SavedFills } from "./fills.ts";
import { Fills, timesToFill } from "./fills.ts";
import { IndexedRows } from "./indexed-rows.ts";
import type { StateShape } from "./state-shape.ts";
import type { Evictable, StateSpace } from "./state-space.ts";

interface Slot<Entry> {
  readonly entry: Entry;
  /** The last fill that the entry has taken in. */
  serial: number;
  /** The latest time that it has ever held. Once that is forgotten, so is every copy of it on disk. */
  newest: number;
  /** What the slot and its key take, without the entry. It is set when the slot comes into memory. */
  ownBytes: number;
  /** The whole, as it was last counted. */
  bytes: number;
  /** Whether it differs from what the disk would give. */
  isDirty: boolean;
  /** Whether a push has used it since eviction last passed it. */
  wasUsed: boolean;
}

export interface SavedEntries {
  readonly fills: SavedFills;
  readonly slots: Map<string, Slot<unknown>>;
}

/** What a slot and its place in the map take, without the characters of its key. */
const slotBytes = 200;

/**
 * One operator's state. It is a cache in three tiers: the entries in use are in memory, those that were evicted are in a
 * spill file, and whatever the operator has not touched is in the fills that DuckDB wrote.
 *
 * The state is right only at the times that it knows. An operator must `require` the times that it is about to read.
 */
export class KeyedState<Entry> implements Evictable {
  /** While a push is under way its operator holds entries, so none may be evicted. */
  isPinned = false;
  readonly source: Step;
  readonly #shape: StateShape<Entry>;
  readonly #space: StateSpace;
  readonly #parse: (json: readonly unknown[]) => LiveRow;
  /** What is dropped when memory is short, and what is dropped in any case. */
  readonly #recentNeed = new EarliestNeed(limits.statePressedIdleMs);
  readonly #need = new EarliestNeed(limits.stateIdleMs);
  #isSweepDue = false;
  /** The slots that have yet to lose their forgotten times. */
  #unswept: Iterator<[string, Slot<Entry>]> | undefined;
  #fills = new Fills();
  /** Roughly the least recently used first. */
  #slots = new Map<string, Slot<Entry>>();
  #touched: Slot<Entry>[] = [];
  #spill: SpillFile | undefined;
  #forgottenBefore = allTime.from;
  #slotsBytes = 0;
  #countedBytes = 0;
  /** What this push has read from disk. */
  #loadedBytes = 0;

  constructor(shape: StateShape<Entry>, space: StateSpace) {
    this.source = shape.source;
    this.#shape = shape;
    this.#space = space;
    this.#parse = rowParser(shape.columns);
  }

  get heapBytes(): number {
    return this.#countedBytes;
  }

  get diskBytes(): number {
    return this.#fills.diskBytes + (this.#spill?.bytes() ?? 0);
  }

  /** An entry that passes this sends the job to the bulk form. */
  get entryBytesMax(): number {
    return this.#space.entryBytesMax;
  }

  knows(times: Ranges): boolean {
    return subtract(times, this.#fills.known).length === 0;
  }

  /** Makes the state right at some times. Call it before changing any entry in this push. */
  async require(times: Ranges, push: Push): Promise<void> {
    if (times[0]) this.noteNeed(times[0].from);
    if (this.knows(times)) return;
    await push.bulk.lookUp(async (evaluation) => {
      const missing = timesToFill(evaluation.snapshot, this.#shape, times, this.#fills.known);
      const write = async (): Promise<IndexedRows> =>
        IndexedRows.write(evaluation.task, this.#shape.columns, await this.#shape.fill(evaluation, missing));
      this.#fills.add(missing, await withFallbacks(evaluation, write));
      this.#forgottenBefore = Math.min(this.#forgottenBefore, missing[0]?.from ?? Infinity);
    });
    this.#space.checkDisk(this);
  }

  /** Keeps what the state has from some time on, for a while. */
  noteNeed(time: number): void {
    const now = this.#space.now();
    this.#recentNeed.note(time, now);
    if (this.#need.note(time, now)) this.#isSweepDue = true;
  }

  /** A key's entry, or undefined if it has never had one. */
  read(key: string): Entry | undefined {
    return this.#find(key, undefined)?.entry;
  }

  /** A key's entry, for the caller to change. `time` is the latest that it is going to hold. */
  write(key: string, time: number): Entry {
    const slot = this.#find(key, time) ?? this.#admit(key, this.#newSlot(this.#fills.serial));
    slot.newest = Math.max(slot.newest, time);
    slot.isDirty = true;
    return slot.entry;
  }

  /** Counts what the entries that this push has used take now. */
  #account(): void {
    for (const slot of this.#touched) {
      const bytes = slot.ownBytes + this.#shape.bytesOf(slot.entry);
      this.#slotsBytes += bytes - slot.bytes;
      slot.bytes = bytes;
      if (bytes > this.#space.entryBytesMax) throw new NeedsBulk("one key's state doesn't fit in memory", true);
    }
    this.#touched = [];
    this.#loadedBytes = 0;
  }

  /** Ends a push, and drops the times that no push has needed for long. */
  settle(): void {
    const used = this.#touched.length;
    this.#account();
    this.#fills.forgetSmallestIfMany();
    if (this.#isSweepDue && !this.#unswept) this.#startSweep();
    // A sweep outruns the pushes that add slots behind it.
    this.#sweep(limits.stateSweptEntries + used);
    this.#recount();
  }

  #startSweep(): void {
    this.#isSweepDue = false;
    this.#forgetBefore(this.#need.time);
    if (this.#forgottenBefore > allTime.from) this.#unswept = this.#slots.entries();
    this.#spill?.deleteBefore(this.#forgottenBefore, limits.stateEvictionEntries);
  }

  #sweep(slots: number): void {
    for (let left = slots; this.#unswept && left > 0; left--) {
      const next = this.#unswept.next();
      if (next.done) this.#unswept = undefined;
      else this.#dropForgotten(...next.value);
    }
  }

  /** The state is no longer right at some times. */
  forget(times: Ranges): void {
    this.#fills.forget(times);
    this.#recount();
  }

  /** Moves a few of the least recently used entries out of memory. What has not been needed lately is simply dropped. */
  evictSome(): void {
    this.#forgetBefore(this.#recentNeed.time);
    if (this.#slots.size === 0) this.#fills.forget([allTime]);
    const spilled: SpilledEntry[] = [];
    let left = Math.min(limits.stateEvictionEntries, this.#slots.size);
    for (const [key, slot] of this.#slots) {
      if (left-- === 0) break;
      if (this.#dropForgotten(key, slot)) continue;
      this.#slots.delete(key);
      if (slot.wasUsed) {
        slot.wasUsed = false;
        this.#slots.set(key, slot);
        continue;
      }
      this.#slotsBytes -= slot.bytes;
      if (slot.isDirty)
        spilled.push({ key, newest: slot.newest, value: serialize([slot.entry, slot.serial, slot.newest]) });
    }
    this.#writeToSpill(spilled);
    this.#recount();
  }

  /** Frees all of its memory and disk. It then knows no time. */
  clear(): void {
    this.#fills.forget([allTime]);
    this.#slots = new Map();
    this.#unswept = undefined;
    this.#touched = [];
    this.#loadedBytes = 0;
    this.#slotsBytes = 0;
    this.#spill?.close();
    this.#spill = undefined;
    this.#recount();
  }

  /** Undefined if any of it is on disk. */
  save(): SavedEntries | undefined {
    return this.diskBytes > 0 ? undefined : { fills: this.#fills.save(), slots: this.#slots };
  }

  restore({ fills, slots }: SavedEntries): void {
    this.#fills.restore(fills);
    this.#slots = slots as Map<string, Slot<Entry>>;
    for (const { bytes } of slots.values()) this.#slotsBytes += bytes;
    this.#recount();
  }

  #newSlot(serial: number): Slot<Entry> {
    return {
      entry: this.#shape.create(),
      serial,
      newest: -Infinity,
      ownBytes: 0,
      bytes: 0,
      isDirty: false,
      wasUsed: false,
    };
  }

  #admit(key: string, slot: Slot<Entry>): Slot<Entry> {
    slot.ownBytes = slotBytes + key.length;
    this.#slots.set(key, slot);
    this.#touched.push(slot);
    return slot;
  }

  #find(key: string, time: number | undefined): Slot<Entry> | undefined {
    const inMemory = this.#slots.get(key);
    if (inMemory) {
      inMemory.wasUsed = true;
      this.#touched.push(inMemory);
      return this.#takeInFills(key, inMemory, time);
    }
    const found = this.#takeInFills(key, this.#readFromSpill(key), time);
    if (!found) return undefined;
    this.#loadedBytes += this.#shape.bytesOf(found.entry);
    if (this.#loadedBytes > this.#space.entryBytesMax)
      throw new NeedsBulk("the keys that it touches don't fit in memory", true);
    return this.#admit(key, found);
  }

  /** Applies the fills that came after an entry was last used. With no entry, it makes one if a fill has the key. */
  #takeInFills(key: string, given: Slot<Entry> | undefined, time: number | undefined): Slot<Entry> | undefined {
    const { serial, all } = this.#fills;
    const takenIn = given?.serial ?? 0;
    if (takenIn === serial) return given;
    let slot = given;
    for (const fill of all) {
      if (fill.serial <= takenIn || (this.#shape.isOfOneTime && !contains(fill.times, time ?? 0))) continue;
      const found = fill.index.find(key, this.#space.filledBytesMax).map(this.#parse);
      const rows = found.filter((row) => contains(fill.times, row.time));
      if (rows.length > 0) slot ??= this.#newSlot(serial);
      if (!slot) continue;
      this.#shape.replace(slot.entry, fill.times, rows);
      for (const row of rows) slot.newest = Math.max(slot.newest, row.time);
    }
    if (slot) slot.serial = serial;
    return slot;
  }

  #readFromSpill(key: string): Slot<Entry> | undefined {
    const bytes = this.#spill?.get(key);
    if (!bytes) return undefined;
    const [entry, serial, newest] = deserialize(bytes) as [Entry, number, number];
    return { entry, serial, newest, ownBytes: 0, bytes: 0, isDirty: false, wasUsed: false };
  }

  /** Entries that can't be written are lost, and so the whole state is, which costs only a fill. */
  #writeToSpill(entries: readonly SpilledEntry[]): void {
    if (entries.length === 0) return;
    try {
      this.#spill ??= this.#space.openSpillFile();
      this.#spill.deleteBefore(this.#forgottenBefore, 2 * entries.length);
      this.#spill.put(entries);
      this.#space.checkDisk(this);
    } catch (error) {
      this.#space.reportLostState(error);
      this.clear();
    }
  }

  #forgetBefore(time: number): void {
    if (time <= this.#forgottenBefore) return;
    this.#forgottenBefore = time;
    this.#fills.forget(until(time));
  }

  /** Takes the forgotten times out of an entry, and says whether that was all of it. */
  #dropForgotten(key: string, slot: Slot<Entry>): boolean {
    const isGone = slot.newest < this.#forgottenBefore;
    if (isGone) this.#slots.delete(key);
    else if (!this.#shape.isOfOneTime) this.#shape.replace(slot.entry, until(this.#forgottenBefore), []);
    const bytes = isGone ? 0 : slot.ownBytes + this.#shape.bytesOf(slot.entry);
    this.#slotsBytes += bytes - slot.bytes;
    slot.bytes = bytes;
    return isGone;
  }

  #recount(): void {
    const bytes = this.#slotsBytes + this.#fills.heapBytes;
    const added = bytes - this.#countedBytes;
    this.#countedBytes = bytes;
    if (added !== 0) this.#space.noteChange(this, added);
  }
}
