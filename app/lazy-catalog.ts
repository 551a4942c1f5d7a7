import { invalid } from "../core/base/errors.ts";
import type { CatalogChanges, CatalogDatabase, CommitListener } from "../core/ports/catalog-database.ts";

/** Connects on first use, and again after a failure to, so that a project can be open while its catalog is down. */
export class LazyCatalog implements CatalogDatabase {
  readonly #connect: () => Promise<CatalogDatabase>;
  /** Those who asked to listen before there was a connection. */
  readonly #listeners: { readonly listener: CommitListener; readonly signal: AbortSignal }[] = [];
  #connecting: Promise<CatalogDatabase> | undefined;
  #database: CatalogDatabase | undefined;
  #isClosed = false;

  constructor(connect: () => Promise<CatalogDatabase>) {
    this.#connect = connect;
  }

  get label(): string {
    return this.#database?.label ?? "the catalog";
  }

  async changesSince(stamp: number): Promise<CatalogChanges> {
    return (await this.connected()).changesSince(stamp);
  }

  async commit(...request: Parameters<CatalogDatabase["commit"]>): Promise<void> {
    return (await this.connected()).commit(...request);
  }

  async forgetDeletions(through: number): Promise<void> {
    return (await this.connected()).forgetDeletions(through);
  }

  /** It has the method only if the database does, which is known once it has connected. */
  get scrub(): (() => Promise<void>) | undefined {
    return this.#database?.scrub?.bind(this.#database);
  }

  listen(listener: CommitListener, signal: AbortSignal): void {
    if (this.#database) this.#database.listen?.(listener, signal);
    else this.#listeners.push({ listener, signal });
  }

  /** It doesn't wait for an attempt to connect, which may be hanging. One that succeeds later is closed then. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#database?.close();
  }

  async connected(): Promise<CatalogDatabase> {
    if (this.#database) return this.#database;
    this.#connecting ??= this.#attempt().finally(() => {
      this.#connecting = undefined;
    });
    return this.#connecting;
  }

  async #attempt(): Promise<CatalogDatabase> {
    const database = this.#isClosed ? undefined : await this.#connect();
    if (!database || this.#isClosed) {
      await database?.close();
      throw invalid("The project has been closed.", "Open it again.");
    }
    this.#database = database;
    for (const { listener, signal } of this.#listeners.splice(0)) database.listen?.(listener, signal);
    return database;
  }
}
