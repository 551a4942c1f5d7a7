import { taskGroup } from "../../base/concurrency.ts";
import { ContinuumError, NotFoundError } from "../../base/errors.ts";
import { limits } from "../../base/limits.ts";
import { toJson } from "../../base/schema/values.ts";
import { supervise, withRetries } from "../../base/supervise.ts";
import { parseInstant } from "../../base/time/instant.ts";
import { unsavedReason } from "../../engine/expiry/unsaved-reason.ts";
import type { OperatorStateContext } from "../../operators/common/evaluation/operator-state.ts";
import type { StateSpaceContext } from "../../operators/common/state/state-space.ts";
import type { StreamSpec } from "../../plan/stream-spec.ts";
import type { Store } from "../../ports/store.ts";
import { answerScrubs } from "../../scheduler/answer-scrubs.ts";
import type { JobLoopContext } from "../../scheduler/follow-job.ts";
import type { LeaseContext } from "../../scheduler/lease-holder.ts";
import { LeaseHolder } from "../../scheduler/lease-holder.ts";
import { pollCatalog } from "../../scheduler/polling.ts";
import type { SourceContext } from "../../storage/source/checkpoint.ts";
import type { Budgeted } from "../budget/within-budget.ts";
import type { SharedByViews } from "./live-view.ts";
import { LiveView } from "./live-view.ts";
import { planView } from "./plan-view.ts";
import { RefreshTurns } from "./refresh-turns.ts";
import { checkForeseenCost } from "./view-cost.ts";
import { checkMayStart, noteView } from "./view-entries.ts";
import { type PlainRequest, parseViewRequest } from "./view-request.ts";
import { viewStateSpace } from "./view-state.ts";
import { limitStorage } from "./view-storage.ts";
import { ViewUploads } from "./view-uploads.ts";

/** Views refresh as jobs do, but within their budget. */
export interface ViewContext
  extends LeaseContext,
    JobLoopContext,
    SourceContext,
    OperatorStateContext,
    StateSpaceContext,
    Budgeted {
  readonly store: Store;
}

/** How often the catalog is told that a view is still in use, so that it isn't evicted as an old one. */
const noteInUseEveryMs = 3_600_000;

/** The views that one process has in memory. Each is there from when it is asked about until it has been idle. */
export class Views {
  readonly #context: ViewContext;
  readonly #streamOf: (name: string) => StreamSpec;
  readonly #idleMs: number;
  readonly #shared: SharedByViews;
  readonly #views = new Map<string, LiveView>();
  readonly #starting = new Map<string, Promise<LiveView>>();
  readonly #closing = new AbortController();
  #background: Promise<void> | undefined;

  constructor(context: ViewContext, streamOf: (name: string) => StreamSpec, idleMs: number) {
    this.#context = { ...context, stateSpace: viewStateSpace(context, context.budget) };
    this.#streamOf = streamOf;
    this.#idleMs = idleMs;
    this.#shared = {
      leases: new LeaseHolder(context),
      uploads: new ViewUploads(context),
      turns: new RefreshTurns(context.clock),
    };
  }

  get inMemory(): number {
    return this.#views.size;
  }

  /** Starts or finds a view, and gives its id. */
  async ask(given: unknown): Promise<string> {
    const { from, ...rest } = parseViewRequest(JSON.parse(toJson(given ?? null)));
    const request =
      from === undefined ? rest : { ...rest, from: parseInstant(from, this.#context.clock.now(), '"from"') };
    const id = planView(request, this.#streamOf).version;
    await this.find(id, request);
    return id;
  }

  /** Gives a running view. One that isn't in memory is started, from `request` or else from its catalog entry. */
  async find(id: string, request?: PlainRequest): Promise<LiveView> {
    const view = this.#views.get(id);
    if (view && !view.hasStopped) {
      view.askedAt = this.#context.clock.now();
      return view;
    }
    const starting = this.#starting.get(id) ?? this.#start(id, request).finally(() => this.#starting.delete(id));
    this.#starting.set(id, starting);
    return starting;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.allSettled(this.#starting.values());
    await Promise.all([this.#background, ...[...this.#views.values()].map((view) => view.stopWithProject())]);
  }

  async #start(id: string, given: PlainRequest | undefined): Promise<LiveView> {
    const context = this.#context;
    await this.#views.get(id)?.ended;
    const snapshot = await context.catalog.snapshot();
    const saved = snapshot.get("view", id);
    if (!given && !saved)
      throw new NotFoundError(`There is no view "${id.slice(0, 40)}".`, "Ask for it again, to start it.");
    const request = given ?? parseViewRequest(saved?.request);
    const job = planView(request, this.#streamOf, id);
    checkMayStart(snapshot, id, context.budget, context.clock.now());
    checkForeseenCost(snapshot, job, context.budget);
    await this.#makeRoom();
    const { snapshot: noted } = await withRetries(context, `starting view ${id}`, this.#closing.signal, () =>
      context.catalog.commit((draft) => noteView(draft, id, request, job)),
    );
    this.#closing.signal.throwIfAborted();
    const reason = unsavedReason(noted, job);
    if (reason) context.logger.warn({ view: id }, `View ${id} is a gap. ${reason}`);
    const view = new LiveView(context, this.#shared, id, job);
    this.#views.set(id, view);
    void view.ended.then(() => this.#views.get(id) === view && this.#views.delete(id));
    this.#background ??= taskGroup(this.#closing.signal, [
      (stop) => this.#shared.leases.renewUntil(stop),
      (stop) => answerScrubs(context, this.#shared.leases, stop),
      (stop) => pollCatalog(context, stop, "watching the catalog for views"),
      (stop) => supervise(context, "sizing views", stop, () => this.#limitStorage(stop)),
      (stop) => supervise(context, "tending views", stop, () => this.#maintain(stop)),
    ]).catch(() => {});
    return view;
  }

  /** At the limit on live views, stops the least recently used one that no client is following. */
  async #makeRoom(): Promise<void> {
    const running = [...this.#views.values()].filter((view) => !view.hasStopped);
    if (running.length + this.#starting.size <= limits.liveViewsMax) return;
    const [unused] = running.filter((view) => !view.isFollowed).sort((a, b) => a.askedAt - b.askedAt);
    if (unused) return unused.stop();
    throw new ContinuumError("unavailable", {
      problem: `${limits.liveViewsMax} views are being followed, which is the limit.`,
      remedy: "Stop following one, or ask another process.",
    });
  }

  /** Waits a while, and then brings what views store back within its limits, if it has passed them. */
  async #limitStorage(stop: AbortSignal): Promise<void> {
    const { budget, catalog, clock } = this.#context;
    const { stamp } = catalog.latest;
    await clock.sleep(limits.idlePollMs, stop);
    if (!stop.aborted && catalog.latest.stamp !== stamp) await limitStorage(catalog, budget);
  }

  /** Waits a while, then stops the views that are idle or deleted, and notes that the others are in use. */
  async #maintain(stop: AbortSignal): Promise<void> {
    const { clock, catalog } = this.#context;
    await clock.sleep(Math.min(this.#idleMs / 2, limits.maintenanceEveryMs), stop);
    for (const [id, view] of this.#views) {
      if (stop.aborted) return;
      const entry = catalog.latest.get("view", id);
      if (!entry || (!view.isFollowed && clock.now() - view.askedAt >= this.#idleMs)) await view.stop();
      else if (!view.hasStopped && clock.now() - entry.askedAt > noteInUseEveryMs)
        await catalog.commit((draft) => noteView(draft, id, entry.request, view.job));
    }
  }
}
