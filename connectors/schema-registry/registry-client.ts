import { z } from "zod";
import { ContinuumError, invalid } from "../../core/base/errors.ts";
import { registryLimits } from "./limits.ts";
import { Unreadable } from "./unreadable.ts";

export interface RegistryOptions {
  readonly url: string;
  /** A function for `token` is called before each request, so it can renew one that expires. */
  readonly auth?:
    | { readonly username: string; readonly password: string }
    | { readonly token: string | (() => string | Promise<string>) }
    | undefined;
}

const auth = z.union(
  [
    z.strictObject({ username: z.string(), password: z.string() }),
    z.strictObject({ token: z.union([z.string(), z.function()]) }),
  ],
  { error: "expected { username, password } or { token }" },
);
export const registryShape = z.strictObject({ url: z.string(), auth: auth.optional() });

const reply = z.object({
  schema: z.string(),
  schemaType: z.string().nullish(),
  references: z.array(z.object({ name: z.string().nullish(), subject: z.string(), version: z.int() })).nullish(),
  // Only a subject's version has these.
  id: z.int().nullish(),
  version: z.int().nullish(),
  ruleSet: z.record(z.string(), z.array(z.unknown()).nullish().catch(undefined)).nullish(),
});
export type Registered = z.infer<typeof reply>;

/** No such subject, version or schema. Any other 404 comes from a wrong URL, and says nothing about a message. */
const notRegistered = z.object({ error_code: z.literal([40401, 40402, 40403]) });

/** Messages in a topic may have been written with a version that was deleted since. */
export function versionPath(subject: string, version: number | "latest", evenIfDeleted = true): string {
  return `/subjects/${encodeURIComponent(subject)}/versions/${version}${evenIfDeleted ? "?deleted=true" : ""}`;
}

export class RegistryClient {
  /** Without the credentials that the URL may have had, so it is safe to print. */
  readonly #url: string;
  readonly #auth: RegistryOptions["auth"];

  constructor({ url, auth }: RegistryOptions) {
    const parsed = URL.canParse(url) ? new URL(url) : undefined;
    if (!parsed || !["http:", "https:"].includes(parsed.protocol))
      throw invalid('"registry.url" is not an HTTP URL.', 'Write it like "https://registry.example:8081".');
    this.#url = parsed.origin + parsed.pathname.replace(/\/+$/, "");
    const inUrl = { username: unescaped(parsed.username), password: unescaped(parsed.password) };
    this.#auth = auth ?? (parsed.username ? inUrl : undefined);
  }

  /** `what` names the schema in messages. */
  async get(path: string, what: string, signal: AbortSignal | undefined): Promise<Registered> {
    const { status, body } = await this.#request(path, signal);
    if (status === 404 && notRegistered.safeParse(body).success) throw new Unreadable(`the registry has no ${what}`);
    return this.#schemaIn(status, body, what);
  }

  /** Like `get`, where a schema's absence is no fault. */
  async find(path: string, what: string, signal: AbortSignal | undefined): Promise<Registered | undefined> {
    const { status, body } = await this.#request(path, signal);
    return status === 404 ? undefined : this.#schemaIn(status, body, what);
  }

  #schemaIn(status: number, body: unknown, what: string): Registered {
    const registered = reply.safeParse(body).data;
    if (status === 200 && registered) return registered;
    throw status === 401 || status === 403
      ? this.#unavailable(`refused the credentials (HTTP ${status}) for ${what}`, 'Check "registry.auth".')
      : this.#unavailable(`gave HTTP ${status} and no schema for ${what}`, 'Check the registry, and "registry.url".');
  }

  async #request(path: string, signal: AbortSignal | undefined): Promise<{ status: number; body: unknown }> {
    const headers = await this.#headers();
    const timeout = AbortSignal.timeout(registryLimits.requestMsMax);
    try {
      // A redirect is not followed: the credentials are for this address alone.
      const response = await fetch(this.#url + path, {
        headers,
        redirect: "manual",
        signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
      });
      return { status: response.status, body: await response.json().catch(() => undefined) };
    } catch (error) {
      signal?.throwIfAborted();
      const code = (error as { cause?: { code?: string } }).cause?.code ?? "no answer";
      throw this.#unavailable(`can't be reached (${code})`, 'Check that it is up, and "registry.url".');
    }
  }

  async #headers(): Promise<Headers> {
    const headers = new Headers({ accept: "application/vnd.schemaregistry.v1+json, application/json" });
    const auth = this.#auth;
    try {
      if (auth && "token" in auth)
        headers.set("authorization", `Bearer ${typeof auth.token === "string" ? auth.token : await auth.token()}`);
      else if (auth)
        headers.set("authorization", `Basic ${Buffer.from(`${auth.username}:${auth.password}`).toString("base64")}`);
      return headers;
    } catch {
      // The error is dropped, since it may quote the token.
      throw this.#unavailable("needs a token, and no usable one was given", 'Check "registry.auth.token".');
    }
  }

  #unavailable(problem: string, remedy: string): ContinuumError {
    return new ContinuumError("unavailable", { problem: `The schema registry at ${this.#url} ${problem}.`, remedy });
  }
}

function unescaped(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
