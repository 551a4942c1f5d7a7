import { z } from "zod";
import { checkOptions, within } from "../../core/base/check-options.ts";
import type { Connector } from "../../core/ports/connector.ts";
import type { Executor } from "../../core/ports/executor.ts";
import { explainMissing } from "./explain-missing.ts";

export interface TemporalOptions {
  /** The service's `host:port`. By default, `localhost:7233`. */
  readonly address?: string | undefined;
  /** By default, `default`. */
  readonly namespace?: string | undefined;
  readonly apiKey?: string | undefined;
  readonly tls?:
    | boolean
    | {
        readonly serverNameOverride?: string;
        readonly serverRootCACertificate?: Uint8Array;
        readonly clientCertPair?: { readonly crt: Uint8Array; readonly key: Uint8Array };
      }
    | undefined;
}

const text = z.string().optional();
const shape = z.strictObject({
  address: text,
  namespace: text,
  apiKey: text,
  tls: z.union([z.boolean(), z.looseObject({})]).optional(),
});

/**
 * Spreads a project's work over `continuum worker` processes. Its packages are loaded only when work is to be
 * spread.
 */
export function temporal(options: TemporalOptions = {}): Connector<"executor", Executor> {
  within("temporal()", () => checkOptions(shape, options));
  return {
    kind: "executor",
    async connect({ directory }) {
      const { TemporalExecutor } = await import("./temporal-executor.ts").catch(explainMissing);
      return new TemporalExecutor(options, directory);
    },
  };
}
