import { setImmediate } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Activity } from "../../../core/base/activity.ts";
import { unguarded } from "../../../core/catalog/leases.ts";
import { Snapshot } from "../../../core/catalog/snapshot.ts";
import { MaintenanceRounds } from "../../../core/scheduler/maintenance-rounds.ts";

/** Twenty streams, of which each round checks five. `round` ends the one wait that is under way. */
function twentyStreams() {
  const sleeps = [];
  const clock = { sleep: () => new Promise((resolve) => sleeps.push(resolve)) };
  const watchers = new Map();
  const watch = ([[, name]], watcher) => {
    watchers.set(name, watcher);
    return () => watchers.delete(name);
  };
  const activity = new Activity();
  const rounds = new MaintenanceRounds(
    { activity, clock, catalog: { latest: new Snapshot(), watch } },
    { slowdown: 4 },
  );
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const streams = Array.from({ length: 20 }, (_, name) => {
    const stream = { checks: 0, chores: 0, hasWoken: false, change: () => watchers.get(name)() };
    const nextChore = () => {
      stream.checks++;
      return stream.chores > 0 ? async () => stream.chores-- : undefined;
    };
    const maintained = { kind: "stream", name, doing: `archiving ${name}`, nextChore };
    const signal = AbortSignal.any([stop.signal]);
    const keepMaintaining = async () => {
      while (!signal.aborted) {
        await rounds.maintain(maintained, unguarded, signal);
        stream.hasWoken = true;
      }
    };
    void keepMaintaining();
    return stream;
  });
  const round = async () => {
    expect(sleeps).toHaveLength(1);
    sleeps.pop()();
    await setImmediate();
  };
  const woken = () => streams.flatMap(({ hasWoken }, at) => (hasWoken ? [at] : []));
  return { activity, streams, round, woken };
}

test("streams with no chore are checked in turn on one timer, and none is woken", async () => {
  const { streams, round, woken } = twentyStreams();
  for (let rounds = 0; rounds < 8; rounds++) await round();
  expect(streams.map(({ checks }) => checks)).toEqual(Array(20).fill(2));
  expect(woken()).toEqual([]);
});

test("a stream does all of its chores in its turn, or in the next round if it is busy", async () => {
  const { streams, round, woken } = twentyStreams();
  for (const at of [7, 19]) streams[at].chores = 3;
  for (let changes = 0; changes < 100; changes++) streams[19].change();
  await round();
  expect(woken()).toEqual([19]);
  await round();
  expect(woken()).toEqual([7, 19]);
  expect([streams[7].chores, streams[19].chores]).toEqual([0, 0]);
});

test("maintenance that has failed gets a turn even with no chore, so that its failure is seen to be over", async () => {
  const { activity, round, woken } = twentyStreams();
  activity.noteFailure("archiving 2", "It is down.", 0);
  await round();
  expect(woken()).toEqual([2]);
});

test("streams that are woken in each of their turns don't keep the others from theirs", async () => {
  const { activity, streams, round } = twentyStreams();
  for (let at = 10; at < 20; at++) activity.noteFailure(`archiving ${at}`, "It is down.", 0);
  for (let rounds = 0; rounds < 8; rounds++) await round();
  streams[0].chores = 1;
  for (let rounds = 0; rounds < 4; rounds++) await round();
  expect(streams[0].chores).toBe(0);
});
