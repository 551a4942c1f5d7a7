import type { IncomingHttpHeaders } from "node:http";
import { z } from "zod";
import type { OpenProject } from "../open-project.ts";
import type { Operations } from "../operations/all.ts";
import type { Role } from "./access.ts";
import type { Health } from "./health.ts";
import type { Metrics } from "./metrics.ts";

/** What all of a server's requests share. */
export interface Served {
  readonly project: OpenProject;
  readonly continuum: Operations;
  readonly health: Health;
  readonly metrics: Metrics;
}

/** One request, as a route's handler gets it. */
export interface Asked<Query, Body> extends Served {
  /** The one `{name}` in the route's path. */
  readonly name: string;
  readonly query: Query;
  readonly body: Body;
  readonly headers: IncomingHttpHeaders;
  readonly role: Role;
  /** Aborts when the client goes. */
  readonly signal: AbortSignal;
  /** Drops the connection if the reply has not ended in this time. */
  cutOffAfter(ms: number): void;
}

/** A reply that is not just a value to send as JSON. The chunks of an iterable are sent as they come. */
export class Content {
  readonly type: string;
  readonly body: string | Uint8Array | AsyncIterable<Uint8Array | string>;
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;

  constructor(type: string, body: Content["body"], { status = 200, headers = {} } = {}) {
    this.type = type;
    this.body = body;
    this.status = status;
    this.headers = headers;
  }
}

/** The server and its OpenAPI description are both made from these. */
export interface Route<Query extends z.ZodObject = z.ZodObject, Body extends z.ZodType = z.ZodType> {
  readonly method: "GET" | "POST";
  readonly path: string;
  readonly summary: string;
  readonly role: Role;
  readonly query?: Query;
  readonly body?: Body;
  /** Its JSON, and any other media types that it gives. */
  readonly reply?: z.ZodType;
  readonly alsoGives?: readonly string[];
  /** Whether it reads records or results, and so takes its turn among those that do. */
  readonly isQuery?: boolean;
  /** Whether its JSON is refused past the size of a page, since a request can make it of any size. */
  readonly checksSize?: boolean;
  handle(asked: Asked<z.infer<Query>, z.infer<Body>>): Promise<unknown>;
}

export function route<Query extends z.ZodObject, Body extends z.ZodType>(definition: Route<Query, Body>): Route {
  return definition as Route;
}

export const json = "application/json";
export const arrowStream = "application/vnd.apache.arrow.stream";

export const time = z.string().describe("ISO 8601, now, or such as now-2h");
export const bounds = { from: time.optional(), to: time.optional().describe("Left out of the range") };
export const count = (most: number) => z.coerce.number().int().min(1).max(most).optional();
export const flag = z
  .enum(["true", "false", "1", "0", ""])
  .transform((text) => text !== "false" && text !== "0")
  .optional();
export const several = z.union([z.string(), z.array(z.string())]).optional();
