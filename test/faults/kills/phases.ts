import { setTimeout } from "node:timers/promises";

// A process prints a line as it enters and leaves each phase. Node.js writes to a pipe before it goes on, so the lines of
// a killed process say exactly which phases it died in.

export const phaseLine = /^(enters|leaves) (.*)/;

/** Each phase is the time inside one function, which is named by its file and the start of its declaration. */
const functions = {
  opening: ["app/open-runtime.ts", "function openRuntime("],
  packing: ["core/storage/archive/pack-segments.ts", "function packSegments("],
  backlog: ["core/storage/source/backlog.ts", "async #read("],
  archiving: ["core/storage/archive/archive.ts", "function archiveBatches("],
  iceberg: ["core/iceberg/publish.ts", "function carryOut("],
  "erase: search": ["core/admin/erase/survey.ts", "function survey("],
  "erase: records": ["core/admin/erase/erase-records.ts", "function eraseRecords("],
  "erase: results": ["core/admin/erase/erase-from-results.ts", "function eraseFromResults("],
  "erase: scrub": ["core/admin/erase/scrub.ts", "function scrub("],
};

/** The edits that wrap those functions in a bundle. */
export const phaseEdits = Object.entries(functions).map(([phase, [file, declaration]]) => {
  const [call, inner] = declaration.includes("#") ? ["this.#inner", "#inner"] : ["inner", "function inner"];
  const wrapper = `...args) {
    console.log("enters ${phase}");
    return ${call}(...args).finally(() => console.log("leaves ${phase}"));
  }`;
  return [file, declaration, `${declaration}${wrapper}\nasync ${inner}(`];
});

/** Follows which phases some processes are in, and how long each phase takes. */
export class Phases {
  /** For each process, the calls that it is in. */
  #calls = new Map();
  #lastMs = new Map();
  /** The process that last entered each phase. */
  #entered = new Map();

  follow(process) {
    const calls = [];
    this.#calls.set(process, calls);
    process.lines.on("line", (line) => {
      const [, verb, phase] = phaseLine.exec(line) ?? [];
      if (verb === "enters") {
        calls.push({ phase, since: performance.now() });
        this.#entered.set(phase, process);
      }
      if (verb !== "leaves") return;
      const [{ since }] = calls.splice(
        calls.findIndex((call) => call.phase === phase),
        1,
      );
      this.#lastMs.set(phase, performance.now() - since);
    });
    return process;
  }

  of(process) {
    return [...new Set(this.#calls.get(process).map(({ phase }) => phase))];
  }

  /** Gives a function that says which process has entered a phase since now. It may have left again. */
  watch(phase) {
    this.#entered.delete(phase);
    return () => this.#entered.get(phase);
  }

  /** Waits for `share` of the time that the phase last took, or until the process leaves it. */
  async partWay(process, phase, share) {
    const lastMs = this.#lastMs.get(phase) ?? 50;
    // A phase that is always cut short is never timed, so its estimate grows until one call ends.
    this.#lastMs.set(phase, lastMs * 1.5);
    const end = performance.now() + share * lastMs;
    while (performance.now() < end && this.of(process).includes(phase)) await setTimeout(1);
  }
}
