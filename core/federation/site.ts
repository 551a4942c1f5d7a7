import { createHash } from "node:crypto";
import type { Clock } from "../base/clock.ts";
import { ContinuumError, isKind, messageOf, NotFoundError } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { Logger } from "../base/logger.ts";
import { formatDuration } from "../base/time/duration.ts";
import type { MirrorJob } from "../builder/job-graph.ts";
import type { Transport } from "../ports/transport.ts";
import type { MirrorCopier } from "../scheduler/follow-mirror.ts";
import type { Ownership } from "../scheduler/lease-holder.ts";
import type { TaskContext } from "../storage/tasks/task-runner.ts";
import { answer } from "./answer.ts";
import {
  type AnswerOf,
  answerShapes,
  asksForRows,
  type Question,
  questionShape,
  type SiteReply,
  type SiteRequest,
} from "./messages.ts";
import { down, LoopError, loopError, noAnswerError, replyOf } from "./replies.ts";
import type { Export, SiteSpec } from "./site-spec.ts";
import type { ExportName } from "./sources.ts";
import { updateMirror } from "./update-mirror.ts";

/** What a site uses to answer others. */
export interface SiteContext extends TaskContext {
  readonly clock: Clock;
  readonly logger: Logger;
}

/** Carries the caller's token for the site that a forwarded request is meant for. */
export const onwardHeader = "continuum-onward";

/** The share of its caller's wait that a site gives to its peers. It keeps the rest for its own answer. */
const peersShareOfWait = 0.8;

/** The tokens that a request came with: one for this site, and one for the site that it is meant for. */
export interface Caller {
  readonly token?: string | undefined;
  readonly onward?: string | undefined;
  /** Whether its token is one with which this site's own people read everything. */
  readonly isOwn?: boolean;
}

export interface AskOptions {
  readonly route?: readonly string[] | undefined;
  readonly ticket?: string;
  /** What computes the answer, if the export is this site's own. By default there is no budget. */
  readonly context?: SiteContext;
  readonly signal?: AbortSignal | undefined;
}

const digestOf = (token: string): string => createHash("sha256").update(token).digest("hex");

/** This site among others: it answers for its own exports, and sends other requests on. */
export class Site implements MirrorCopier {
  readonly context: SiteContext;
  readonly spec: SiteSpec;
  readonly #transport: Transport;
  /** The groups that each token belongs to, by the token's digest. */
  readonly #groups = new Map<string, string[]>();

  constructor(context: SiteContext, spec: SiteSpec, transport: Transport) {
    this.context = context;
    this.spec = spec;
    this.#transport = transport;
    for (const [group, tokens] of Object.entries(spec.groups)) {
      for (const digest of tokens.flatMap((token) => (token ? digestOf(token) : [])))
        this.#groups.set(digest, [...(this.#groups.get(digest) ?? []), group]);
    }
  }

  /** The exports that a caller may read. To that caller, the others look like names that this site doesn't have. */
  exportsFor({ token, onward, isOwn }: Caller): readonly Export[] {
    const groups = [token, onward].flatMap((each) => this.#groupsOf(each));
    return this.spec.exports.filter(
      ({ access }) => isOwn || access === "public" || access.some((group) => groups.includes(group)),
    );
  }

  /** Whether a name that is no job or stream here is worth asking about. */
  mayKnow(name: string): boolean {
    const { queries, exports, next, peers } = this.spec;
    const listed = [...exports.map((each) => each.name), ...[...peers.values()].flatMap((peer) => peer.exports ?? [])];
    return (
      typeof name === "string" && (queries.has(name) || name.includes("/") || next.length > 0 || listed.includes(name))
    );
  }

  /** Asks on this site's own behalf, with its own tokens. */
  async ask<Kind extends Question["kind"]>(
    { site, name }: ExportName,
    question: Question & { readonly kind: Kind },
    { route, ticket, context = this.context, signal = new AbortController().signal }: AskOptions = {},
  ): Promise<SiteReply<AnswerOf<Kind>> & { readonly body: AsyncIterable<Uint8Array> }> {
    const request = {
      site,
      name,
      question: questionShape.parse(question),
      ticket,
      via: [],
      route: route && [...route],
    };
    const { path, answer, body = new Blob([]).stream() } = await this.#route(request, undefined, context, signal);
    const { data } = answerShapes[question.kind].safeParse(answer);
    if (data) return { path, answer: data as AnswerOf<Kind>, body };
    throw down(path.at(-1) ?? "", "its answer can't be understood");
  }

  updateMirror(job: MirrorJob, ownership: Ownership): Promise<void> {
    return updateMirror(this, job, ownership);
  }

  /** Answers another's request within the budget of `context`, or forwards it with none of this site's own access. */
  async serve(request: SiteRequest, caller: Caller, context: SiteContext, signal: AbortSignal): Promise<SiteReply> {
    const reply = await this.#route(request, caller, context, signal);
    return reply.path[0] === this.spec.name ? reply : { ...reply, path: [this.spec.name, ...reply.path] };
  }

  /** Answers a request here, or asks each peer that may know in turn. This site's own requests have no `caller`. */
  async #route(
    request: SiteRequest,
    caller: Caller | undefined,
    context: SiteContext,
    signal: AbortSignal,
  ): Promise<SiteReply> {
    const own = this.spec.name;
    const { site, name, via, route = [] } = request;
    const exported =
      (site ?? own) === own && this.exportsFor(caller ?? { isOwn: true }).find((each) => each.name === name);
    if (exported) return { path: [own], ...(await answer(this, context, exported, request, signal)) };

    const candidates = this.#peersToAsk(request);
    const passed = [...via, own];
    if (via.includes(own)) throw loopError(request, `has gone round a loop: ${passed.join(", ")}`);
    if (candidates.length > 0 && passed.length > limits.hopsMax)
      throw loopError(request, `has made ${limits.hopsMax} hops, which is the limit: ${passed.join(", ")}`);

    const { clock } = this.context;
    const deadline = clock.now() + (request.budgetMs ?? Infinity);
    const failures: ContinuumError[] = [];
    for (const [at, peer] of candidates.entries()) {
      if (via.includes(peer)) {
        failures.push(loopError(request, `has gone round a loop: ${[...passed, peer].join(", ")}`));
        continue;
      }
      const budgetMs = this.#budgetMs(request.question, deadline - clock.now(), candidates.length - at);
      try {
        return await this.#send(peer, { ...request, via: passed, route: route.slice(1), budgetMs }, caller, signal);
      } catch (error) {
        signal.throwIfAborted();
        // Another peer may succeed where this one is down or doesn't know, unless the site that was named said no.
        const isDeadEnd = error instanceof NotFoundError || error instanceof LoopError;
        const mayTryNext = isDeadEnd ? peer !== site : isKind(error, "unavailable");
        if (!mayTryNext) throw error;
        failures.push(error as ContinuumError);
      }
    }
    throw noAnswerError(request, failures);
  }

  /** The next site on the request's route or, with no route, the peers known to have the export and then `next`. */
  #peersToAsk({ site, name, route = [] }: SiteRequest): string[] {
    const { name: own, peers, next } = this.spec;
    if (site === own) return [];
    const known = [...peers].filter(([peer, { exports }]) =>
      site === undefined ? exports?.includes(name) : peer === site,
    );
    const choices = route.length > 0 ? route.slice(0, 1) : [...known.map(([peer]) => peer), ...next];
    return [...new Set(choices)].filter((peer) => peers.get(peer)?.url !== undefined);
  }

  /** How long to wait for one peer. A short question's time is divided, so that the other peers can still be tried. */
  #budgetMs(question: Question, remainingMs: number, peersLeft: number): number {
    if (asksForRows(question)) return limits.siteAnswerMsMax;
    const shareMs = Math.min(this.spec.timeoutMs, (peersShareOfWait * remainingMs) / peersLeft);
    return Math.max(Math.floor(shareMs), 1);
  }

  /** This site's own tokens go only on its own requests. A forwarded request carries only what its caller gave. */
  #tokensFor(peer: string, site: string | undefined, caller: Caller | undefined): Pick<Caller, "token" | "onward"> {
    const { peers } = this.spec;
    if (!caller)
      return { token: peers.get(peer)?.token, onward: site === peer ? undefined : peers.get(site ?? "")?.token };
    // A token that opens something here was meant for this site, so the next one must not see it.
    const isForThisSite = caller.isOwn || this.#groupsOf(caller.token).length > 0;
    return { onward: caller.onward ?? (isForThisSite ? undefined : caller.token) };
  }

  async #send(
    peer: string,
    { name, ...request }: SiteRequest,
    caller: Caller | undefined,
    signal: AbortSignal,
  ): Promise<SiteReply> {
    const { peers } = this.spec;
    const { token, onward } = this.#tokensFor(peer, request.site, caller);
    const headers = {
      "content-type": "application/json",
      ...(token && { authorization: `Bearer ${token}` }),
      ...(onward && { [onwardHeader]: onward }),
    };
    const url = `${peers.get(peer)?.url?.replace(/\/+$/, "")}/v1/exports/${encodeURIComponent(name)}`;
    const late = new AbortController();
    const answered = new AbortController();
    void this.context.clock
      .sleep(request.budgetMs ?? 0, answered.signal)
      .then(() => answered.signal.aborted || late.abort());
    try {
      return await replyOf(
        await this.#transport.post(url, headers, JSON.stringify(request), AbortSignal.any([signal, late.signal])),
      );
    } catch (error) {
      if (error instanceof ContinuumError) throw error;
      const reason = messageOf((error as Error).cause ?? error).split("\n")[0] ?? "";
      throw down(peer, late.signal.aborted ? `it gave no answer in ${formatDuration(request.budgetMs ?? 0)}` : reason);
    } finally {
      answered.abort();
    }
  }

  #groupsOf(token: string | undefined): readonly string[] {
    return (token && this.#groups.get(digestOf(token))) || [];
  }
}
