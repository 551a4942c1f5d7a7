import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { checkTiling } from "../../core/admin/check-offsets.ts";
import { jobLease, streamLease } from "../../core/catalog/leases.ts";
import { listedFiles } from "../../core/catalog/objects.ts";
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
    if (removed("segment", name).length > 1) world.count("compaction");
  }
  if (added("layer", "subject").length + added("changelog", "subject").length > 0)
    checkOwned(jobLease({ name: "subject" }));
  const [was, is] = [before, after].map((snapshot) => snapshot.get("job", "subject"));
  if (was?.fence && !is.fence) world.count("re-run ended");
  if (was && was.version !== is.version) world.count("version changed");
  if (removed("garbage").length > 0) world.count("sweep");
}
