import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { checkTiling } from "../../core/admin/check-offsets.ts";
import { overlaps, union } from "../../core/base/time/ranges.ts";
import { isGivenTable } from "../../core/catalog/job/given-table.ts";
import { jobIn, revisionsBesideTicks } from "../../core/catalog/job/read.ts";
import { countResultChanges, resultsSource } from "../../core/catalog/job/result-changes.ts";
import { isSavedTable } from "../../core/catalog/job/saved-aggregates.ts";
import { mergeMarks } from "../../core/catalog/job/timers.ts";
import { jobLease, streamLease } from "../../core/catalog/leases.ts";
import { listedFiles } from "../../core/catalog/objects.ts";
import { countOffsets, includesOffsets, unionOffsets } from "../../core/catalog/offsets.ts";
import { coveredChanges, coveredOffsets, offsetsRead } from "../../core/catalog/stream/coverage.ts";
import { streamIn } from "../../core/catalog/stream/read.ts";
import { isUnsettled, jobStatus, statuses } from "../../core/engine/status.ts";
import { affectedBy } from "../../core/operators/common/analysis/reach.ts";
import { upstreamJobsOf } from "../../core/operators/common/analysis/tree.ts";

/** What must hold after any write, whoever made it. `before` and `after` are the catalog around it. */
export function checkWrite(world, writer, before, after) {
  for (const file of listedFiles(after)) assert(existsSync(world.store.locate(file.key)), `${file.key} is missing`);
  const added = (kind, owner) => after.ids(kind, owner).filter((id) => !before.get(kind, id, owner));
  const removed = (kind, owner) => before.ids(kind, owner).filter((id) => !after.get(kind, id, owner));
  // A run that finishes an erasure does a command's work.
  const isErasing = world.streams.some(
    ({ name }) => before.get("lease", `the erasure of "${name}"`)?.pid === writer.pid,
  );
  const checkOwned = (lease) =>
    assert(
      writer.command || isErasing || before.get("lease", lease)?.pid === writer.pid,
      `${writer.pid} wrote without ${lease}`,
    );

  for (const { spec } of world.streams) {
    const { name } = spec;
    assert.deepEqual(
      checkTiling(after, spec).map(({ problem }) => problem),
      [],
      "spans tile the offsets",
    );
    assert(streamIn(after, name).frontier >= streamIn(before, name).frontier, "a frontier never falls");
    if (added("read", name).length + added("segment", name).length > 0) checkOwned(streamLease(spec));
    if (added("segmentPage", name).length > 0) world.count("packing");
    else if (removed("segment", name).length > 1) world.count("compaction");
    world.everRead[name] = unionOffsets([world.everRead[name] ?? {}, offsetsRead(streamIn(after, name))]);
  }
  // Partials are saved by the owner of the stream whose records expire, in that same commit.
  const expiring = world.streams.find(
    ({ spec }) => streamIn(after, spec.name).expired.accepted > streamIn(before, spec.name).expired.accepted,
  );
  for (const { name } of world.jobs[0]) {
    const [layers, patches] = ["layer", "changelog"].map((kind) =>
      added(kind, name).map((id) => after.get(kind, id, name)),
    );
    // An effect's owner writes the patches of its table, and the job's owner compacts them.
    const isOfCalls = ({ table, kind }) => isGivenTable(table) && kind === "patch";
    if ([...layers, ...patches].some(isOfCalls)) checkOwned(`sink "effect" of job "${name}"`);
    const results = expiring ? layers.filter(({ table }) => !isSavedTable(table)) : layers;
    if (results.length < layers.length) checkOwned(streamLease(expiring.spec));
    if (![...results, ...patches].every(isOfCalls)) checkOwned(jobLease({ name }));
    if (added("layerPage", name).length > 0) world.count("packing of results");
    const [was, is] = [before, after].map((snapshot) => snapshot.get("job", name));
    if (was?.fence && !is.fence) world.count("re-run ended");
    if (was && was.version !== is.version) world.count("version changed");
  }
  const current = world.jobs.find((jobs) =>
    jobs.every(({ name, version }) => after.get("job", name)?.version === version),
  );
  for (const job of current ?? []) checkAgainstJobsAbove(after, job);
  if (removed("garbage").length > 0) world.count("sweep");
  countRevisions(world, writer, before, after);
  for (const job of current ?? []) countWhatResultsInclude(world, job, before, after);
}

/** A job includes only changes that the jobs above it have committed, and is never more settled than they are. */
function checkAgainstJobsAbove(snapshot, job) {
  const { slices, extents } = jobIn(snapshot, job);
  for (const above of upstreamJobsOf(job.plan)) {
    const source = resultsSource(above.name);
    const committed = countResultChanges(snapshot, above.name) ?? 0;
    for (const coverage of slices.flatMap((slice) => slice.coverage ?? []))
      assert((coveredChanges(coverage, source) ?? 0) <= committed, `${job.name} has changes that are not committed`);
    const [own, theirs] = [job, above].map((each) => jobStatus(snapshot, each));
    for (const [rank, status] of statuses.filter(isUnsettled).entries()) {
      const reached = affectedBy(job.plan, (name) => (name === source ? theirs[status] : []), { extents });
      const better = union(...statuses.slice(rank + 1, statuses.indexOf("sealed")).map((each) => own[each]));
      assert(!overlaps(reached, better), `${job.name} is more settled than ${above.name}, where that is ${status}`);
    }
  }
}

/** A sink is never given an uncommitted row: the catalog already has the delivery's revision, and the records behind it. */
export function checkDelivery({ snapshot, streams, everRead }, { cursor }) {
  const { revision, slices } = snapshot.get("job", "subject");
  assert(JSON.parse(cursor).revision <= revision, "a sink is given only revisions that are committed");
  for (const { name } of streams)
    for (const coverage of slices.flatMap((slice) => slice.coverage ?? []))
      assert(
        includesOffsets(everRead[name], coveredOffsets(coverage, name)),
        "a sink is given only rows whose records are committed",
      );
}

function kindOfTick({ jobs }, name) {
  const job = jobs[0].find((each) => each.name === name);
  if (!job) return "tick of a view";
  return upstreamJobsOf(job.plan).length > 0 ? "tick of a job on a job" : "tick";
}

function countRevisions(world, writer, before, after) {
  for (const { name, attachment } of writer.liveJobs) {
    const [was, is] = [before, after].map((snapshot) => snapshot.get("job", name));
    if (!was || !is) continue;
    if ((is.ticks ?? 0) > (was.ticks ?? 0)) world.count(kindOfTick(world, name));
    const isRefresh = revisionsBesideTicks(is) > revisionsBesideTicks(was) && is.version === was.version;
    if (isRefresh && attachment) world.count("refresh beside ticks");
  }
}

/** A plan may name a table, another job or a timer and never meet one, so these count only what committed results include. */
function countWhatResultsInclude(world, { name, plan }, before, after) {
  const [was, is] = [before, after].map((snapshot) => snapshot.get("job", name));
  if (was === is) return;
  const hasMoreOf = (source) => {
    const counts = (entry) =>
      (entry?.slices ?? []).map(({ coverage }) => (coverage ? countOffsets(coveredOffsets(coverage, source)) : 0));
    return Math.max(0, ...counts(is)) > Math.max(0, ...counts(was));
  };
  if (world.streams.some(({ spec }) => spec.table && hasMoreOf(spec.name)))
    world.count("version of a table in results");
  if (upstreamJobsOf(plan).some((above) => hasMoreOf(resultsSource(above.name))))
    world.count("change of a job above in results");
  const lastTimer = (entry) => mergeMarks(Object.values(entry?.state?.timers ?? {})).last;
  if (lastTimer(is) > lastTimer(was)) world.count("timer fired");
}
