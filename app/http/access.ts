import { createHash } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { invalid } from "../../core/base/errors.ts";
import type { Settings } from "../config.ts";
import { httpLimits } from "./limits.ts";
import { Refusal } from "./refusal.ts";

export type Role = "anyone" | "read" | "admin";

const isLoopback = (host: string): boolean => /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
/** Tokens are looked up by digest, so the time that a lookup takes says nothing of them. */
const digestOf = (token: string): string => createHash("sha256").update(token).digest("hex");

/** Who may ask what. It never uses cookies, so a browser attaches no right to another page's request. */
export class Access {
  readonly #roles = new Map<string, Role>();
  /** A site is never open, even on loopback: others are meant to reach it, and to see only its exports. */
  readonly #isOpen: boolean;

  constructor({ tokens, site }: Settings, host: string) {
    for (const [group, members] of Object.entries(site?.groups ?? {}))
      for (const token of members) checkToken(token, `group "${group}"`);
    for (const role of ["read", "admin"] as const) {
      for (const token of tokens[role] ?? [])
        this.#roles.set(digestOf(checkToken(token, `"http.tokens.${role}"`)), role);
    }
    this.#isOpen = this.#roles.size === 0 && !site;
    if (this.#roles.size > 0 || isLoopback(host)) return;
    throw invalid(
      `Listening on ${host} would let anyone who can reach it read and re-run everything.`,
      "Set http: { tokens: { read: [...], admin: [...] } } in the config, or listen on 127.0.0.1.",
    );
  }

  /** Refuses what another site's page sends. `isPage` allows a link to the console, which holds no data. */
  checkSender(headers: IncomingHttpHeaders, isPage: boolean): void {
    const { host = "", origin, "sec-fetch-site": site = "none" } = headers;
    // A page can point its own name at loopback, and would then be of our origin to its browser.
    if (this.#roles.size === 0 && !isLoopback(host.replace(/:\d+$/, ""))) {
      const remedy = "Ask for localhost or 127.0.0.1, or set tokens to serve under another name.";
      throw new Refusal(403, "The request names a host that is not loopback.", remedy);
    }
    const isLink = isPage && headers["sec-fetch-dest"] === "document";
    const isOwn =
      site === "same-origin" ||
      (site === "none" && (origin === undefined || origin.replace(/^https?:\/\//, "") === host));
    if (!isOwn && !isLink)
      throw new Refusal(403, "The request came from another site's page.", "Ask from a program, or from the console.");
  }

  roleOf({ authorization }: IncomingHttpHeaders): Role {
    if (this.#isOpen) return "admin";
    return this.#roles.get(digestOf(bearerOf(authorization))) ?? "anyone";
  }

  check(role: Role, needed: Role): void {
    if (needed === "anyone" || role === "admin" || role === needed) return;
    if (role === "read") throw new Refusal(403, "This token may only read.", "Use an admin token.");
    throw new Refusal(401, "The request has no token that is known here.", 'Send "Authorization: Bearer TOKEN".');
  }
}

export function bearerOf(authorization = ""): string {
  return /^Bearer +(\S+)$/i.exec(authorization)?.[1] ?? "";
}

function checkToken(token: string | undefined, place: string): string {
  if (token !== undefined && /^[!-~]+$/.test(token) && token.length >= httpLimits.tokenLengthMin) return token;
  throw invalid(
    `A token in ${place} is ${token ? "too short, or has a space or a character that is not ASCII" : "not set"}.`,
    `Give at least ${httpLimits.tokenLengthMin} characters, such as "openssl rand -hex 24" prints.`,
  );
}
