import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import type { Client, QueryResult } from "pg";
import { codeOf } from "../folder/disk-error.ts";
import { systemClock } from "../system-clock/system-clock.ts";
import { ServerSession, tagOf } from "./server-sessions.ts";

/** How long a statement may be silent before the server is asked about it. */
const silentMsMax = 2000;
/** Lets an answer that has just left the server arrive. */
const answerInFlightMs = 500;
/** A server that doesn't finish a new connection in this time, while a statement is silent, is out of reach. */
const reachMsMax = 4000;
/** Neither end shows how far an upload has got, so a large statement is given the time that a slow link would take. */
const slowLinkBytesPerMs = 50;
const stepMs = 250;
const noServerCodes = ["ECONNREFUSED", "EHOSTUNREACH", "ENETUNREACH", "ETIMEDOUT"];

/** The connection was given up. Whether its statement ran is unknown. */
export class HungError extends Error {
  readonly isServerReachable: boolean;

  constructor(isServerReachable: boolean) {
    super(isServerReachable ? "a connection stopped answering" : "it stopped answering, and takes no new connection");
    this.isServerReachable = isServerReachable;
  }
}

/**
 * Runs statements, and gives up a connection that has hung. Time alone can't tell that from a slow statement, so once
 * one has been silent for a while, the server is asked over a new connection what it is doing. The driver has only
 * fixed timeouts.
 */
export class Watchdog {
  readonly #newClient: () => Client;
  readonly #ids = new WeakMap<Client, string>();

  constructor(newClient: () => Client) {
    this.#newClient = newClient;
  }

  /** Gives a result for each statement in the text. `idleMsMax` is as for `tagOf`. */
  async query(client: Client, text: string, values: readonly unknown[], idleMsMax: number): Promise<QueryResult[]> {
    const id = this.#ids.get(client) ?? randomUUID();
    this.#ids.set(client, id);
    const uploadMs = sizeOf(values) / slowLinkBytesPerMs;
    const answer = client.query(tagOf(id, idleMsMax + uploadMs) + text, [...values]);
    // Nearly every statement is answered in time, and then costs only this timer.
    let watch: Watch | undefined;
    const timer = setTimeout(() => {
      watch = new Watch(client, id, this.#newClient);
    }, uploadMs + stepMs);
    try {
      // The driver gives a list only for a text of several statements.
      return [await answer].flat();
    } finally {
      clearTimeout(timer);
      await watch?.stop();
    }
  }
}

/** The watch over one statement that is taking a while. If the connection has hung, the statement fails. */
class Watch {
  readonly #client: Client;
  readonly #id: string;
  readonly #newClient: () => Client;
  readonly #stopped = new AbortController();
  #ending: Promise<void> | undefined;

  constructor(client: Client, id: string, newClient: () => Client) {
    this.#client = client;
    this.#id = id;
    this.#newClient = newClient;
    void this.#watch();
  }

  /** Waits for a hung session to be ended, so that the next attempt doesn't queue behind its locks. */
  async stop(): Promise<void> {
    if (this.#ending) await Promise.race([this.#ending, this.#wait(reachMsMax)]);
    this.#stopped.abort();
  }

  async #watch(): Promise<void> {
    const { signal } = this.#stopped;
    while (!signal.aborted) {
      const before = this.#bytesRead();
      const isSilent = (): boolean => !signal.aborted && this.#bytesRead() === before;
      await this.#wait(silentMsMax);
      // A server that refuses the question, as when it has too many connections, is alive and may yet answer.
      if (isSilent()) await this.#inquire(isSilent).catch(() => {});
    }
  }

  async #inquire(isSilent: () => boolean): Promise<void> {
    const asker = this.#newClient().on("error", () => {});
    const hangUp = (): void => closeAtOnce(asker);
    this.#stopped.signal.addEventListener("abort", hangUp);
    try {
      if (await this.#reach(asker)) await Promise.race([this.#examine(asker, isSilent), this.#wait(reachMsMax)]);
      else if (isSilent()) this.#giveUp(new HungError(false));
    } finally {
      this.#stopped.signal.removeEventListener("abort", hangUp);
      hangUp();
    }
  }

  /** Gives false if no server is there. Any other failure is thrown, since it says nothing of an open connection. */
  async #reach(asker: Client): Promise<boolean> {
    try {
      return await Promise.race([asker.connect().then(() => true), this.#wait(reachMsMax).then(() => false)]);
    } catch (error) {
      if (noServerCodes.includes(codeOf(error))) return false;
      throw error;
    }
  }

  async #examine(asker: Client, isSilent: () => boolean): Promise<void> {
    const session = new ServerSession(asker, this.#id);
    if (!(await session.isStalled())) return session.endAbandonedBlockers();
    await this.#wait(answerInFlightMs);
    if (!(await session.isStalled()) || !isSilent()) return;
    this.#giveUp(new HungError(true));
    this.#ending = session.end().catch(() => {});
    await this.#ending;
  }

  /** The driver fails the statement with the socket's error. */
  #giveUp(error: HungError): void {
    this.#client.connection.stream.destroy(error);
  }

  #bytesRead(): number {
    return (this.#client.connection.stream as Socket).bytesRead;
  }

  /** It counts short steps, so that time in which this process was busy or paused is not held against the server. */
  async #wait(ms: number): Promise<void> {
    for (let waited = 0; waited < ms; waited += stepMs) await systemClock.sleep(stepMs, this.#stopped.signal);
  }
}

/** A polite end would wait for a server that may have vanished, so the socket is closed behind it. */
export function closeAtOnce(client: Client): void {
  client.end().catch(() => {});
  client.connection.stream.destroy();
}

function sizeOf(value: unknown): number {
  if (Array.isArray(value)) return value.reduce((sum: number, item) => sum + sizeOf(item), 0);
  return typeof value === "string" || value instanceof Uint8Array ? value.length : 0;
}
