import { createHash } from "node:crypto";
import { z } from "zod";
import type { Clock } from "../base/clock.ts";
import { ContinuumError, invalid, isKind, messageOf, NotFoundError } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import type { Logger } from "../base/logger.ts";
import { formatDuration } from "../base/time/duration.ts";
import type { Posted, Transport } from "../ports/transport.ts";
import type { TaskContext } from "../storage/tasks/task-runner.ts";
import { answer } from "./answer.ts";
import {
  type AnswerOf,
  answerShapes,
  type Question,
  questionShape,
  type SiteReply,
  type SiteRequest,
} from "./messages.ts";
import type { Export, SiteSpec } from "./site-spec.ts";
import { type ExportName, exportText } from "./sources.ts";

/** What a site uses to answer others. */
export interface SiteContext extends TaskContext {
  readonly clock: Clock;
  readonly logger: Logger;
}

export const [answerHeader, onwardHeader] = ["continuum-answer", "continuum-onward"];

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

/** A request came back to a site that it had passed, or passed too many. */
export class LoopError extends ContinuumError {}

const envelope = z.object({ path: z.array(z.string()), answer: z.unknown() });
const refusal = z.object({ error: z.object({ kind: z.string(), problem: z.string(), remedy: z.string() }) });
const digestOf = (token: string): string => createHash("sha256").update(token).digest("hex");

/** This site among others: it answers for its own exports, and sends other requests on. */
export class Site {
  readonly context: SiteContext;
  readonly spec: SiteSpec;
  readonly #transport: Transport;
  readonly #groups = new Map<string, string[]>();

  constructor(context: SiteContext, spec: SiteSpec, transport: Transport) {
    [this.context, this.spec, this.#transport] = [context, spec, transport];
    for (const [group, tokens] of Object.entries(spec.groups)) {
      for (const digest of tokens.flatMap((token) => (token ? digestOf(token) : [])))
        this.#groups.set(digest, [...(this.#groups.get(digest) ?? []), group]);
    }
  }

  /** To anyone else, the rest are just like names that this site doesn't have. */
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

  /** Answers another's request within the budget of `context`, or forwards it with none of this site's own access. */
  async serve(request: SiteRequest, caller: Caller, context: SiteContext, signal: AbortSignal): Promise<SiteReply> {
    const reply = await this.#route(request, caller, context, signal);
    return reply.path[0] === this.spec.name ? reply : { ...reply, path: [this.spec.name, ...reply.path] };
  }

  async #route(
    request: SiteRequest,
    caller: Caller | undefined,
    context: SiteContext,
    signal: AbortSignal,
  ): Promise<SiteReply> {
    const { name: own, peers, next } = this.spec;
    const { site, name, via, route = [] } = request;
    const exported =
      (site ?? own) === own && this.exportsFor(caller ?? { isOwn: true }).find((each) => each.name === name);
    if (exported) return { path: [own], ...(await answer(this, context, exported, request, signal)) };
    const known = [...peers].filter(([peer, { exports }]) =>
      site === undefined ? exports?.includes(name) : peer === site,
    );
    const ways = site === own ? [] : route.length > 0 ? route.slice(0, 1) : [...known.map(([peer]) => peer), ...next];
    const candidates = [...new Set(ways)].filter((peer) => peers.get(peer)?.url !== undefined);
    const passed = [...via, own];
    const looping = (problem: string): LoopError =>
      new LoopError("invalid", {
        problem: `The request for "${exportText(request)}" ${problem}.`,
        remedy: 'Check the name, and each site\'s "next".',
      });
    if (via.includes(own)) throw looping(`has gone round a loop: ${passed.join(", ")}`);
    if (candidates.length > 0 && passed.length > limits.hopsMax)
      throw looping(`has made ${limits.hopsMax} hops, which is the limit: ${passed.join(", ")}`);

    const { clock } = this.context;
    const deadline = clock.now() + (request.budgetMs ?? Infinity);
    const failures: ContinuumError[] = [];
    for (const [at, peer] of candidates.entries()) {
      if (via.includes(peer)) {
        failures.push(looping(`has gone round a loop: ${[...passed, peer].join(", ")}`));
        continue;
      }
      // Each gets a part of what our own caller will wait, so that we can still try the next, and answer.
      const quickMs = Math.min(this.spec.timeoutMs, (0.8 * (deadline - clock.now())) / (candidates.length - at));
      const budgetMs = ["rows", "records"].includes(request.question.kind)
        ? limits.siteAnswerMsMax
        : Math.max(Math.floor(quickMs), 1);
      try {
        return await this.#send(peer, { ...request, via: passed, route: route.slice(1), budgetMs }, caller, signal);
      } catch (error) {
        signal.throwIfAborted();
        const isDeadEnd = error instanceof NotFoundError || error instanceof LoopError;
        if (isDeadEnd ? peer === site : !isKind(error, "unavailable")) throw error;
        failures.push(error as ContinuumError);
      }
    }
    const silent = failures.filter(({ kind }) => kind === "unavailable");
    if (silent.length > 0)
      throw new ContinuumError("unavailable", {
        problem: silent.map(({ problem }) => problem).join(" "),
        remedy: silent[0]?.remedy ?? "",
      });
    throw (
      failures.find((failure) => failure instanceof LoopError) ??
      new NotFoundError(
        `No site has an export "${exportText(request)}" that this caller may read.`,
        'Check the name, and the "token" of that site among the peers.',
      )
    );
  }

  async #send(
    peer: string,
    { name, ...request }: SiteRequest,
    caller: Caller | undefined,
    signal: AbortSignal,
  ): Promise<SiteReply> {
    const { peers } = this.spec;
    // A caller's token for this site is no business of the next one's.
    const foreign = caller && !caller.isOwn && this.#groupsOf(caller.token).length === 0 ? caller.token : undefined;
    const onward = caller
      ? (caller.onward ?? foreign)
      : request.site === peer
        ? undefined
        : peers.get(request.site ?? "")?.token;
    const token = caller ? undefined : peers.get(peer)?.token;
    const headers = {
      "content-type": "application/json",
      ...(token && { authorization: `Bearer ${token}` }),
      ...(onward && { [onwardHeader]: onward }),
    };
    const url = `${peers.get(peer)?.url?.replace(/\/+$/, "")}/v1/exports/${encodeURIComponent(name)}`;
    const [late, answered] = [new AbortController(), new AbortController()];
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

export function down(site: string, reason: string): ContinuumError {
  return new ContinuumError("unavailable", {
    problem: `Site "${site}" is down: ${reason}.`,
    remedy: "Check that it is running, and its url among the peers.",
  });
}

async function replyOf({ status, header, body }: Posted): Promise<SiteReply> {
  const beside = header(answerHeader);
  if (status === 200 && beside)
    return { ...envelope.parse(JSON.parse(Buffer.from(beside, "base64url").toString())), body };
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body) {
    bytes += chunk.length;
    if (bytes > limits.pageBytesMax) throw new Error("its answer is too long");
    chunks.push(chunk);
  }
  let json: unknown;
  try {
    json = JSON.parse(Buffer.concat(chunks).toString());
  } catch {}
  const [reply, refused] = [envelope.safeParse(json).data, refusal.safeParse(json).data?.error];
  if (status === 200 && reply) return reply;
  if (!refused) throw new Error(`it answered ${status}, and not as a site does`);
  if (status === 404) throw new NotFoundError(refused.problem, refused.remedy);
  if (status === 508) throw new LoopError("invalid", refused);
  if (status < 500) throw invalid(refused.problem, refused.remedy);
  throw refused.problem.startsWith("Site ")
    ? new ContinuumError("unavailable", refused)
    : new Error(refused.problem.replace(/\.$/, ""));
}
