import type { S3ClientConfig } from "@aws-sdk/client-s3";
import { ContinuumError, invalid, isKind, messageOf } from "../../core/base/errors.ts";
import type { Backoff } from "../../core/base/retry.ts";
import { backoffMs, retry } from "../../core/base/retry.ts";
import { codeOf, diskError } from "../folder/disk-error.ts";

const attemptsDefault = 5;
const stallMsDefault = 30_000;
const backoff: Backoff = { firstMs: 100, maxMs: 5000, jitter: 0.5 };

export interface Attempt {
  /** Aborts when the request has stalled, or the store is closed. */
  readonly abortSignal: AbortSignal;
  progress(): void;
}

/** Runs requests with retries and a limit on stalls, which holds for bodies too, and with any request handler. */
export class S3Requests {
  readonly #label: string;
  readonly #attempts: S3ClientConfig["maxAttempts"];
  readonly #stallMs: number;
  readonly #running = new Set<AbortController>();
  #closed = false;

  constructor(label: string, { maxAttempts, requestHandler = {} }: S3ClientConfig) {
    this.#label = label;
    this.#attempts = maxAttempts;
    this.#stallMs = ("socketTimeout" in requestHandler && Number(requestHandler.socketTimeout)) || stallMsDefault;
  }

  async run<Result>(request: (attempt: Attempt) => Promise<Result>): Promise<Result> {
    const attempts =
      (typeof this.#attempts === "function" ? await this.#attempts() : this.#attempts) ?? attemptsDefault;
    return retry(() => this.#attempt(request), {
      delayAfter: (error, failures) =>
        isKind(error, "unavailable") && failures < attempts && !this.#closed ? backoffMs(backoff, failures) : undefined,
    });
  }

  async #attempt<Result>(request: (attempt: Attempt) => Promise<Result>): Promise<Result> {
    const controller = new AbortController();
    const stall = (): void => controller.abort(new Error(`nothing moved for ${this.#stallMs} ms`));
    const timer = setTimeout(stall, this.#stallMs);
    this.#running.add(controller);
    try {
      if (this.#closed) throw new Error("the store has been closed");
      return await request({ abortSignal: controller.signal, progress: () => timer.refresh() });
    } catch (thrown) {
      throw explain(this.#label, controller.signal.reason ?? thrown);
    } finally {
      clearTimeout(timer);
      this.#running.delete(controller);
    }
  }

  close(): void {
    this.#closed = true;
    for (const controller of this.#running) controller.abort(new Error("the store has been closed"));
  }
}

export const nameOf = (error: unknown): string => (error instanceof Error ? error.name : "");

export function statusOf(error: unknown): number {
  return (error as { $metadata?: { httpStatusCode?: number } } | undefined)?.$metadata?.httpStatusCode ?? 0;
}

/** A refusal can echo the key id, the token and the signed request, so only its code is kept, and no cause. */
function explain(label: string, error: unknown): ContinuumError {
  if (error instanceof ContinuumError) return error;
  const [name, status] = [nameOf(error), statusOf(error)];
  const refuse = (reason: string, remedy: string): ContinuumError => invalid(`Can't use ${label}: ${reason}.`, remedy);
  const passing = /^(RequestTime|IncompleteBody|OperationAborted|SlowDown|BadDigest|ExpiredToken)/.test(name);

  if (name === "NoSuchBucket") return refuse("there is no such bucket", "Create it, or correct its name.");
  if (name === "CredentialsProviderError" || /credential object is not valid/.test(messageOf(error))) {
    return refuse("no credentials were found", "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give credentials.");
  }
  if (status === 301 || /^Region (is missing|not accepted)/.test(messageOf(error))) {
    return refuse("the region is missing or wrong", "Set AWS_REGION, or give region, to the bucket's region.");
  }
  if (codeOf(error) === "ERR_INVALID_URL" || name === "EndpointError") {
    return refuse("its address can't be worked out", "Check the bucket, and give endpoint as http(s)://host:port.");
  }
  if (/CERT|SELF_SIGNED|EPROTO/.test(codeOf(error))) {
    return refuse(`TLS failed (${codeOf(error)})`, "Check the endpoint's scheme and certificate.");
  }
  if (!passing && (status === 401 || status === 403 || name === "AccessDenied")) {
    return refuse(
      `access was refused (${name})`,
      "Check the credentials, and that they may get, put, list and delete.",
    );
  }
  if (!passing && status >= 300 && status < 500 && status !== 408 && status !== 429) {
    return refuse(`it answered ${status} (${name})`, "Check the bucket, the region and the endpoint.");
  }
  if (error instanceof Error && "path" in error) {
    return diskError(`a local file for ${label}`, error);
  }
  const answered = status >= 300;
  const reason = answered ? `it answered ${status} (${name})` : messageOf(error).split("\n")[0] || codeOf(error);
  return new ContinuumError("unavailable", {
    problem: `Can't use ${label}: ${reason}.`,
    remedy: "Check that the service is up and can be reached.",
    cause: answered ? undefined : error,
  });
}
