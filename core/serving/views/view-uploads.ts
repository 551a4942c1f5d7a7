import { stat } from "node:fs/promises";
import { limits } from "../../base/limits.ts";
import type { Store } from "../../ports/store.ts";
import { storeBytesMax, tooLargeToStore } from "./view-storage.ts";
import type { ViewContext } from "./views.ts";

/**
 * Paces the uploads of a process's views. An object that has been replaced stays in the store for a grace period, so
 * a small view that is rewritten often would fill it too. Views may upload their `disk` budget in each such period.
 */
export class ViewUploads {
  readonly #context: Pick<ViewContext, "budget" | "clock" | "store">;
  #recent: readonly { readonly at: number; readonly bytes: number }[] = [];

  constructor(context: Pick<ViewContext, "budget" | "clock" | "store">) {
    this.#context = context;
  }

  /** The store as one view sees it. Once `stop` has aborted, an upload that would have to wait fails instead. */
  storeFor(stop: AbortSignal): Store {
    const { store } = this.#context;
    return {
      label: store.label,
      put: async (key, file) => {
        await this.#admit((await stat(file)).size, stop);
        await store.put(key, file);
      },
      get: (key, file) => store.get(key, file),
      delete: (keys) => store.delete(keys),
      list: (prefix) => store.list(prefix),
      locate: (key) => store.locate(key),
      close: async () => {},
    };
  }

  async #admit(bytes: number, stop: AbortSignal): Promise<void> {
    const { budget, clock } = this.#context;
    if (bytes > storeBytesMax(budget)) throw tooLargeToStore(budget);
    while (this.#recentBytes() + bytes > budget.diskBytes) {
      stop.throwIfAborted();
      await clock.sleep(limits.idlePollMs, stop);
    }
    this.#recent = [...this.#recent, { at: clock.now(), bytes }];
  }

  #recentBytes(): number {
    const now = this.#context.clock.now();
    this.#recent = this.#recent.filter(({ at }) => Math.abs(now - at) < limits.graceMs);
    return this.#recent.reduce((sum, { bytes }) => sum + bytes, 0);
  }
}
