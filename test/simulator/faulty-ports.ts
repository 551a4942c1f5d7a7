import { effect } from "../../connectors/effect/effect.ts";
import { limits } from "../../core/base/limits.ts";
import { checkDelivery } from "./commit-rules.ts";
import { unavailable } from "./faulty-log.ts";
import { followLog } from "./followed-log.ts";

/** One process's view of the world's catalog, store, log and sink. Each call takes some virtual time, and may fail. */
export function faultyPorts(owner) {
  const { world } = owner;
  const { random, time } = world;
  const isDuring = (trouble) => world.troubledUntil[trouble] > time.elapsed;

  const arrive = async (port, ms) => {
    world.noteCall();
    await owner.delay(port === "store" && isDuring("store slow") ? random.below(20_000) : random.below(ms));
    if (isDuring(`${port} down`)) throw unavailable(`The ${port}`);
  };

  const strike = (fault, moment, what) => {
    if (!fault?.endsWith(moment)) return;
    world.count(fault);
    world.say(`${owner.pid}: ${fault} ${what}`);
    if (fault.startsWith("crash")) owner.crash();
    throw unavailable(what);
  };

  /** `work` is given a function to call once it knows that it will write. */
  const write = async (port, what, work) => {
    if (owner.armed && what.startsWith("the upload")) owner.armed.fromUpload = false;
    const isCounting = () => owner.armed && !owner.armed.fromUpload;
    if (isCounting() && owner.armed.fault === "pause" && owner.armed.writes === 0) {
      owner.armed = undefined;
      owner.pausedUntil = time.elapsed + limits.leaseMs + 1000 + random.below(3000);
      world.count("pause");
      world.say(`${owner.pid}: paused before ${what}`);
    }
    await arrive(port, 12);
    let fault: string | undefined;
    let wrote = false;
    await work(() => {
      wrote = true;
      world.writes++;
      if (!isCounting()) return;
      if (owner.armed.writes > 0) owner.armed.writes--;
      else if (owner.armed.fault !== "pause") [fault, owner.armed] = [owner.armed.fault, undefined];
      strike(fault, "before", what);
    });
    if (wrote) await world.afterWrite(owner, what);
    // Pushes, reads and refreshes go on while a write's reply is on its way.
    if (wrote && world.scenario.replyMsMax) await owner.delay(random.below(world.scenario.replyMsMax));
    strike(fault, "after", what);
    owner.checkAlive();
  };
  const plainWrite = (port, what, work) =>
    write(port, what, (begin) => {
      begin();
      return work();
    });
  const read = async (port, ms, work) => {
    await arrive(port, ms);
    const result = await work();
    // A reply can be old by the time that it comes.
    if (random.oneIn(8)) await owner.delay(random.below(40));
    return result;
  };

  const { catalog, store, log, sink } = world;
  const connector = (kind, port) => ({ kind, connect: async () => ({ label: kind, close: async () => {}, ...port }) });
  const call = (heard) =>
    plainWrite("sink", "a call", () => {
      world.count(heard.row ? "call" : "withdrawal");
      world.check(() => world.effectCalls.note(owner.pid, heard));
    });
  const onWithdraw = (previous, context) => call({ previous, ...context });
  return {
    effect:
      world.effectCalls &&
      effect("effect", { ...world.effectCalls.options, onWithdraw }, (row, context) => call({ row, ...context })),
    catalog: connector("catalog", {
      changesSince: (stamp) => read("catalog", 1, () => catalog.changesSince(stamp)),
      commit: (since, decide, above) =>
        write("catalog", "a commit", (begin) => {
          const decideOrFail = (changes, stamp) => {
            const entries = decide(changes, stamp);
            if (entries.length > 0) begin();
            return entries;
          };
          return catalog.commit(since, decideOrFail, above);
        }),
      forgetDeletions: (through) => read("catalog", 1, () => catalog.forgetDeletions(through)),
    }),
    store: connector("store", {
      put: (key, file) => plainWrite("store", `the upload of ${key}`, () => store.put(key, file)),
      delete: (keys) => plainWrite("store", `the deletion of ${keys}`, () => store.delete(keys)),
      get: (key, file) => read("store", 12, () => store.get(key, file)),
      list: (prefix) => store.list(prefix),
      locate: (key) => store.locate(key),
    }),
    log: connector("log", {
      describe: (topic) => read("log", 6, () => log.describe(topic)),
      read: (request, into) => read("log", 20, () => log.read(request, into)),
      wait: (...request) => log.wait(...request).then(() => owner.sleep(0)),
      ...(world.scenario.canFollow && { follow: (request) => followLog(owner, request) }),
      retentionMs: async () => undefined,
    }),
    sink: sink && {
      kind: "sink",
      name: "sink",
      ...sink.options,
      connect: async () => ({
        ...(sink.cursor && { cursor: () => read("sink", 6, () => sink.cursor()) }),
        async deliver(delivery) {
          world.check(() => checkDelivery(world, delivery));
          const changes = [];
          for await (const batch of delivery.changes) changes.push(...batch);
          await plainWrite("sink", "a delivery", () => sink.apply({ ...delivery, changes }));
        },
        close: async () => {},
      }),
    },
  };
}
