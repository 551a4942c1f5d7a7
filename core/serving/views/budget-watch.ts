import { withRetries } from "../../base/supervise.ts";
import type { Snapshot } from "../../catalog/snapshot.ts";
import { OverBudgetError } from "../budget/budget.ts";
import { refusalOf, refuseView } from "./view-entries.ts";

import type { ViewContext } from "./views.ts";

/** Stops one live view once it is over budget. The reason that `stop` aborts with is what its clients are told. */
export class BudgetWatch {
  readonly #context: ViewContext;
  readonly #id: string;
  readonly #stop: AbortController;

  constructor(context: ViewContext, id: string, stop: AbortController) {
    this.#context = context;
    this.#id = id;
    this.#stop = stop;
  }

  /** Why the view was stopped, if that was for its budget. */
  get refusal(): OverBudgetError | undefined {
    const reason: unknown = this.#stop.signal.reason;
    return reason instanceof OverBudgetError ? reason : undefined;
  }

  /** Does some of the view's work, and stops the view if that is past the budget. */
  async run<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (error instanceof OverBudgetError) this.#stop.abort(error);
      throw error;
    }
  }

  /** Throws if the catalog says that the view is stopped, as another view's refresh or another process may decide. */
  check(snapshot: Snapshot): void {
    const refusal = refusalOf(snapshot, this.#id);
    if (!refusal) return;
    this.#stop.abort(refusal);
    throw refusal;
  }

  /** Once the view has ended, tells the log and the catalog of its refusal, if it has one. */
  async record(): Promise<void> {
    const { refusal } = this;
    if (!refusal) return;
    const { budget, catalog, logger } = this.#context;
    logger.warn({ view: this.#id, err: refusal.cause }, `View ${this.#id} was stopped. ${refusal.message}`);
    await withRetries(this.#context, `stopping view ${this.#id}`, undefined, () =>
      catalog.commit((draft) => refuseView(draft, this.#id, refusal, budget)),
    );
  }
}
