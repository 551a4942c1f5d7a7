import assert from "node:assert/strict";
import { limits } from "../../core/base/limits.ts";
import { checkShown, isErased } from "./erasing.ts";

const reconnectMsMax = 30;

/** Follows a view of one stream, as a dashboard would. When its process dies, it goes to any other that is alive. */
export class ViewClient {
  #world;
  #stop = new AbortController();
  /** The last snapshot that it was given. */
  #shown;
  /** The process that it is connected to, once that has answered. */
  #server;

  constructor(world) {
    this.#world = world;
    this.stream = world.streams[0].name;
    this.request = {
      stream: this.stream,
      groupBy: ["k"],
      aggregates: { count: { fn: "count" }, max: { fn: "max", column: "v" } },
    };
  }

  get isConnected() {
    return this.#server?.isAlive ?? false;
  }

  get status() {
    return this.#shown?.status;
  }

  async run() {
    const { processes, random, time } = this.#world;
    const { signal } = this.#stop;
    while (!signal.aborted) {
      await time.sleep(1 + random.below(reconnectMsMax), signal);
      const servers = processes.filter(({ isAlive, view }) => isAlive && view);
      if (servers.length > 0) await this.#follow(random.pick(...servers));
    }
  }

  stop() {
    this.#stop.abort();
  }

  /** Its rows are those of the records that have been read. If some have gone since, it may say that it has a gap instead. */
  checkEnd(records, { isCertain }) {
    if (!isCertain && this.status === "gap") return;
    const own = records.filter(({ stream, isRead }) => stream === this.stream && isRead);
    const expected = [...new Set(own.map(({ row }) => row.k))].map((k) => {
      const group = own.filter(({ row }) => row.k === k);
      const values = group.flatMap(({ row }) => row.v ?? []);
      return [k, { count: group.length, max: values.length > 0 ? Math.max(...values) : null }];
    });
    const shown = this.#shown.rows.map(({ k, count, max }) => [k, { count, max }]);
    assert.deepEqual(new Map(shown), new Map(expected), "the view's final rows");
  }

  async #follow(server) {
    const world = this.#world;
    const askedAt = world.time.now();
    world.say(`the client connects to ${server.pid}`);
    if (this.#shown) world.count("view reconnected");
    try {
      for await (const snapshot of server.view.updates({ signal: server.died })) {
        if (!server.isAlive) break;
        const hasWaited = !this.#server && world.time.now() - askedAt >= limits.viewWaitMsMax;
        this.#server = server;
        this.#see(snapshot, hasWaited);
      }
    } catch (error) {
      if (error instanceof assert.AssertionError) world.fail(error);
      else server.judgeRequest(error);
    }
    this.#server = undefined;
  }

  #see(snapshot, hasWaited) {
    const world = this.#world;
    const before = this.#shown?.rows ?? [];
    this.#shown = snapshot;
    world.say(`the client sees ${snapshot.status} ${snapshot.rows.map(({ k, count }) => `${k}=${count}`).join(" ")}`);
    world.count("view update");
    checkShown(world, "the view", snapshot.rows);
    if (hasWaited && snapshot.status === "stale") return world.count("view given as stale");
    const isGone = (record) => record.dropped || isErased(world, record);
    for (const { k, count } of before) {
      const now = snapshot.rows.find((row) => row.k === k)?.count ?? 0;
      const lost = world.log.records.filter((each) => each.stream === this.stream && each.row.k === k && isGone(each));
      assert(now >= count - lost.length, `a view never steps back, but the count of ${k} fell from ${count} to ${now}`);
    }
  }
}
