import { invalid, messageOf } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import type { Row } from "../../base/schema/values.ts";
import type { StateCache } from "../../ports/state-cache.ts";
import { refuseAsync } from "../common/evaluation/rejects.ts";
import { parseState, stateText } from "./state-text.ts";
import type { ProcessStep, State } from "./step.ts";

/** A change to one state entry. Null means that there is no such entry. */
export type Write = { readonly name: string; readonly before: string | null; readonly after: string | null };

/** What one call of the function did. */
export interface CallMade<Emitted> {
  readonly rows: readonly Emitted[];
  readonly writes: readonly Write[];
  readonly thrown: string | null;
}

/** One key's entries: read through from the cache on disk, and written back to it in bulk. */
export class KeyState {
  readonly key: string;
  readonly #cache: StateCache;
  readonly #values = new Map<string, string | null>();
  readonly #written = new Set<string>();

  constructor(cache: StateCache, key: string) {
    this.#cache = cache;
    this.key = key;
  }

  get(name: string): string | null {
    const known = this.#values.get(name);
    if (known !== undefined) return known;
    const value = this.#cache.get(this.key, name) ?? null;
    this.#values.set(name, value);
    return value;
  }

  set(name: string, value: string | null): void {
    this.#values.set(name, value);
    this.#written.add(name);
  }

  get isFull(): boolean {
    return this.#values.size >= limits.stateEntriesBuffered;
  }

  flush(): void {
    for (const name of this.#written) this.#cache.set(this.key, name, this.#values.get(name) ?? null);
  }
}

/**
 * Calls the function for one record. Its writes reach the key's
 * state only if it returns, so a call that throws changes nothing.
 */
export function callOnce<Emitted>(
  step: ProcessStep,
  record: Row,
  entries: KeyState,
  convert: (emitted: unknown) => Emitted,
): CallMade<Emitted> {
  const writes = new Map<string, string | null>();
  const rows: Emitted[] = [];
  let fault: unknown;
  const read = (name: string): string | null =>
    writes.has(checkEntryName(name)) ? (writes.get(name) ?? null) : guarded(() => entries.get(name));
  // A failing disk is not the record's fault, so it must not become a reject, even if the function catches it.
  const guarded = <T>(get: () => T): T => {
    try {
      return get();
    } catch (error) {
      fault = error;
      throw error;
    }
  };
  const state: State = {
    get: <T>(name: string): T | undefined => {
      const text = read(name);
      return text === null ? undefined : (parseState(text) as T);
    },
    has: (name) => read(name) !== null,
    set: (name, value) => void writes.set(checkEntryName(name), value === undefined ? null : stateText(value)),
    delete: (name) => void writes.set(checkEntryName(name), null),
  };
  let returned: unknown;
  let thrown: string | null = null;
  try {
    returned = step.onEvent(record, state, (emitted) => void rows.push(convert(emitted)));
  } catch (error) {
    thrown = messageOf(error);
  }
  if (fault) throw fault;
  if (returned instanceof Promise) throw refuseAsync(returned, `process "${step.name}"`);
  return thrown === null ? { rows, writes: applyWrites(writes, entries), thrown } : { rows: [], writes: [], thrown };
}

/** Applies a call's writes to its key's state. It gives those that changed a value, with the old value for undoing. */
function applyWrites(writes: ReadonlyMap<string, string | null>, entries: KeyState): Write[] {
  const saved: Write[] = [];
  for (const [name, after] of writes) {
    const before = entries.get(name);
    if (before === after) continue;
    entries.set(name, after);
    saved.push({ name, before, after });
  }
  return saved;
}

/** The name comes from the user's function, which may not be type-checked. */
function checkEntryName(name: string): string {
  if (typeof name === "string") return name;
  throw invalid(`A state entry's name is ${String(name)}, which is not text.`, "Convert it with String().");
}
