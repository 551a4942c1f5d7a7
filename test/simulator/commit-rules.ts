import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { checkTiling } from "../../core/admin/check-offsets.ts";
import { revisionsBesideTicks } from "../../core/catalog/job/read.ts";
import { isSavedTable } from "../../core/catalog/job/saved-aggregates.ts";
import { jobLease, streamLease } from "../../core/catalog/leases.ts";
import { listedFiles } from "../../core/catalog/objects.ts";
import { includesOffsets, unionOffsets } from "../../core/catalog/offsets.ts";
import { coveredOffsets, offsetsRead } from "../../core/catalog/stream/coverage.ts";
import { streamIn } from "../../core/catalog/stream/read.ts";

/** What must hold after any write, whoever made it. `before` and `after` are the catalog around it. */
export function checkWrite(world, writer, before, after) {
  for (const file of listedFiles(after)) assert(existsSync(world.store.locate(file.key)), `${file.key} is missing`);
  const added = (kind, owner) => after.ids(kind, owner).filter((id) => !before.get(kind, id, owner));
  const removed = (kind, owner) => before.ids(kind, owner).filter((id) => !after.get(kind, id, owner));
  const checkOwned = (lease) =>
    assert(writer.command || before.get("lease", lease)?.pid === writer.pid, `${writer.pid} wrote without ${lease}`);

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
  const layers = added("layer", "subject").map((id) => after.get("layer", id, "subject"));
  const results = expiring ? layers.filter(({ table }) => !isSavedTable(table)) : layers;
  if (results.length < layers.length) checkOwned(streamLease(expiring.spec));
  if (results.length + added("changelog", "subject").length > 0) checkOwned(jobLease({ name: "subject" }));
  if (added("layerPage", "subject").length > 0) world.count("packing of results");
  const [was, is] = [before, after].map((snapshot) => snapshot.get("job", "subject"));
  if (was?.fence && !is.fence) world.count("re-run ended");
  if (was && was.version !== is.version) world.count("version changed");
  if (removed("garbage").length > 0) world.count("sweep");
  countRevisions(world, writer, before, after);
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

function countRevisions(world, writer, before, after) {
  for (const { name, attachment } of writer.liveJobs) {
    const [was, is] = [before, after].map((snapshot) => snapshot.get("job", name));
    if (!was || !is) continue;
    if ((is.ticks ?? 0) > (was.ticks ?? 0)) world.count(name === "subject" ? "tick" : "tick of a view");
    const isRefresh = revisionsBesideTicks(is) > revisionsBesideTicks(was) && is.version === was.version;
    if (isRefresh && attachment) world.count("refresh beside ticks");
  }
}
