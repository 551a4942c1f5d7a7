import { benchProject, seedArchive } from "./bench-project.ts";
import { ordersSql, paymentsSql, workload } from "./workload.ts";

/** A project with both jobs, and an archive of orders and their payments. */
export async function seededProject(records, config = {}) {
  const { orders, payments, rollup, reconcile } = workload();
  const project = await benchProject({ jobs: [rollup, reconcile], ...config });
  await seedArchive(project.runtime, orders, records, ordersSql);
  await seedArchive(project.runtime, payments, records, paymentsSql);
  return { ...project, streams: [orders, payments], jobs: [rollup, reconcile] };
}

const roots = new Map();

/** The folder of such a project with local files, closed. Made once in a run. */
export async function archivedWorkload(records) {
  if (!roots.has(records)) {
    const { continuum, root } = await seededProject(records);
    await continuum.close();
    roots.set(records, root);
  }
  return roots.get(records);
}
