// What vitest.config.ts does to make the suites end sooner. None of it changes what a test checks.
import { existsSync, statfsSync } from "node:fs";
import { machine } from "node:os";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const memoryFolder = "/dev/shm";
/** Several times what the tests keep in scratch folders at once. In a container the folder is often far smaller. */
const memoryFolderBytesMin = 4 * 2 ** 30;

function hasRoomInMemory(): boolean {
  if (!existsSync(memoryFolder)) return false;
  const { bavail, bsize } = statfsSync(memoryFolder);
  return bavail * bsize >= memoryFolderBytesMin;
}

/**
 * No test loses what the system has buffered, so syncing scratch folders to a real disk would only take time. The long
 * suite does without this, since it is about real disks and memory.
 */
export const scratchInMemory: Record<string, string> =
  !process.env.TMPDIR && hasRoomInMemory() ? { TMPDIR: memoryFolder } : {};

/**
 * A larger young generation saves about a tenth of the processor time, and with every core busy a collection gains nothing
 * from more threads. It is not for suites that measure memory.
 */
export const fewerCollections = [
  "--min-semi-space-size=64",
  "--max-semi-space-size=64",
  "--single-threaded-gc",
  "--no-flush-bytecode",
];

const jemalloc = `/usr/lib/${machine()}-linux-gnu/libjemalloc.so.2`;

/**
 * Most of a small test's time goes on DuckDB's parsing and planning, which allocate a great deal. Where Debian's jemalloc is
 * installed, it saves about a fifth. It is not for suites that measure memory either.
 */
export const fasterAllocator: Record<string, string> = existsSync(jemalloc) ? { LD_PRELOAD: jemalloc } : {};

/** Parts of the paths of the files that take longest, with the longest first. */
const slowest = [
  "/bench/",
  "/debezium/",
  "/ledger.",
  "/flights.",
  "/laws/",
  "/cli/",
  "/airports.",
  "/docs/",
  "/large-state.",
];

/** Starts the slowest files first, so that none is left to run alone at the end. A fresh clone has no timings to go by. */
export class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => {
      const at = slowest.findIndex((part) => moduleId.includes(part));
      return at === -1 ? slowest.length : at;
    };
    // Vitest needs each project's files to stay together.
    const usual = await super.sort(files);
    const projects = [...new Set(usual.map(({ project }) => project))];
    return usual.toSorted((a, b) => projects.indexOf(a.project) - projects.indexOf(b.project) || rank(a) - rank(b));
  }
}
