import { BufferPool } from "../../../base/buffer-pool.ts";
import { dataViewOf } from "../../../base/data-view.ts";
import type { RecordWriter } from "../../../ports/log.ts";
import { wideMessageBytes } from "../../memory-budget.ts";
import { GroupBuilder, lengthBytes } from "./message-group.ts";
import type { SpoolFiles } from "./spool-files.ts";

/** A row group is in memory whole, for its writer and for each reader. */
const groupBytesMax = 4 * 1024 * 1024;
/** What a record counts for beside its key, value and headers. */
const fixedBytesPerRow = 20;

/** What memory allows a spool to hold. It takes the record that reaches any of these, and no more. */
export interface SpoolRoom {
  readonly bytes: number;
  readonly wideBytes: number;
  readonly records: number;
}

const spareGroups = new BufferPool(() => new GroupBuilder());

/**
 * Takes records' bytes from a log, with no object for each record, and hands them to its files a row group at a time. A
 * group's buffers are used again once it is written, by the next spool too.
 */
export class Spool {
  count = 0;
  /** 20 bytes for each record, and each of its fields that isn't null with 4 more. */
  bytes = 0;
  isOutOfRoom = false;
  readonly files: SpoolFiles;
  private readonly bytesMax: number;
  private readonly room: SpoolRoom;
  private wideBytes = 0;
  private sealedBytes = 0;
  private group: GroupBuilder | undefined;

  constructor(files: SpoolFiles, bytesMax: number, room: SpoolRoom) {
    this.files = files;
    this.bytesMax = bytesMax;
    this.room = room;
  }

  /** A full spool still takes records while it has room, since a log stops only between batches. */
  get full(): boolean {
    return this.bytes >= this.bytesMax || this.isOutOfRoom || this.files.hasFailed;
  }

  /** The group that takes the next record, whose key, value and headers have so many bytes with their lengths. */
  groupFor(bytes: number): GroupBuilder {
    if (this.group?.rows === this.files.groupRowsMax || this.bytes - this.sealedBytes >= groupBytesMax) this.seal();
    const { room } = this;
    this.count++;
    this.bytes += fixedBytesPerRow + bytes;
    if (bytes >= wideMessageBytes) this.wideBytes += bytes;
    this.isOutOfRoom = this.bytes >= room.bytes || this.wideBytes >= room.wideBytes || this.count >= room.records;
    this.group ??= spareGroups.take();
    return this.group;
  }

  /** Hands over the records that it holds. */
  seal(): void {
    const { group } = this;
    if (group === undefined) return;
    this.group = undefined;
    this.sealedBytes = this.bytes;
    this.files.add(group.built(), () => {
      group.clear();
      spareGroups.give(group);
    });
  }
}

/** Gives a spool the records of one read of one partition. Several can write to a spool side by side. */
export class SpoolWriter implements RecordWriter {
  /** The offset of the first record for which there was no room. No later one was taken. */
  refusedFrom: number | undefined;
  private readonly spool: Spool;
  private readonly source: number;
  private readonly partition: number;
  private bytes: Uint8Array = new Uint8Array(0);
  private view: DataView = dataViewOf(this.bytes);

  constructor(spool: Spool, source: number, partition: number) {
    this.spool = spool;
    this.source = source;
    this.partition = partition;
  }

  get full(): boolean {
    return this.spool.full;
  }

  ready(): Promise<void> {
    return this.spool.files.ready();
  }

  add(
    offset: number,
    loggedAt: number,
    bytes: Uint8Array,
    keyStart: number,
    keyLength: number,
    valueStart: number,
    valueLength: number,
    headersStart: number,
    headersLength: number,
  ): void {
    const { spool } = this;
    if (spool.isOutOfRoom) {
      this.refusedFrom ??= offset;
      return;
    }
    if (bytes !== this.bytes) {
      this.bytes = bytes;
      this.view = dataViewOf(bytes);
    }
    const { view } = this;
    const storedHeadersLength = headersLength > 0 ? headersLength : -1;
    const group = spool.groupFor(storedBytes(keyLength) + storedBytes(valueLength) + storedBytes(storedHeadersLength));
    const row = group.addRow(this.source, this.partition, offset, loggedAt);
    group.keys.add(row, view, keyStart, keyLength);
    group.values.add(row, view, valueStart, valueLength);
    group.headers.add(row, view, headersStart, storedHeadersLength);
  }
}

function storedBytes(length: number): number {
  return length < 0 ? 0 : lengthBytes + length;
}
