import { setTimeout } from "node:timers/promises";
import type { Connector } from "../../core/ports/connector.ts";
import type { Log, ReadRequest } from "../../core/ports/log.ts";

/** A real log whose reads wait until the test allows them, so that a recovery can be looked at halfway. */
export class HeldLog implements Connector<"log", Log> {
  readonly kind = "log";
  /** The reads that were let through, in order. */
  readonly reads: ReadRequest[] = [];
  allows: (request: ReadRequest) => boolean = () => true;
  /** Makes each wait for new records outlast the test, unless one arrives. */
  waitsForNews = false;
  readonly #real: Connector<"log", Log>;

  constructor(real: Connector<"log", Log>) {
    this.#real = real;
  }

  readonly connect: Connector<"log", Log>["connect"] = async (context) => {
    const log = await this.#real.connect(context);
    const read = log.read.bind(log);
    log.read = async (request, into) => {
      while (!this.allows(request)) await setTimeout(10, undefined, { signal: request.signal });
      this.reads.push(request);
      return read(request, into);
    };
    const wait = log.wait.bind(log);
    log.wait = (topic, ends, timeoutMs, signal) => wait(topic, ends, this.waitsForNews ? 3_600_000 : timeoutMs, signal);
    return log;
  };
}
