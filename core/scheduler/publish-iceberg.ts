import { Mutex } from "async-mutex";
import { taskGroup } from "../base/concurrency.ts";
import { rethrowAsTransient, supervise, withRetries } from "../base/supervise.ts";
import type { JobSpec } from "../builder/job.ts";
import type { IcebergTableId } from "../catalog/iceberg-tables.ts";
import { timeOf } from "../catalog/snapshot.ts";
import type { PublicationRequest } from "../iceberg/plan-publication.ts";
import { dropTable, isPublicationDue, type PublishContext, publishTable } from "../iceberg/publish.ts";
import { type IcebergSettings, type Published, publishedOf, publishedTable, tableIdOf } from "../iceberg/tables.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { LeaseContext, LeaseHolder, Ownership } from "./lease-holder.ts";

/** A process that publishes a project's Iceberg tables. */
export interface IcebergRun {
  readonly context: PublishContext & LeaseContext;
  readonly project: {
    readonly streams: readonly StreamSpec[];
    readonly jobs: readonly JobSpec[];
    readonly iceberg?: IcebergSettings | undefined;
  };
  readonly leases: LeaseHolder;
  readonly signal: AbortSignal;
}

/** It is held for one publication at a time, so a command never waits long for a live run to give it up. */
export function icebergLease(id: IcebergTableId): string {
  return `the Iceberg table ${id.replace("/", ".")}`;
}

function publishing({ name }: Published): string {
  return `publishing "${name}"`;
}

/** The work that is done under a table's lease. */
function publication(context: PublishContext, published: Published, request: PublicationRequest) {
  return async ({ guard, signal }: Ownership): Promise<void> => {
    await publishTable(context, published, request, guard, signal);
  };
}

/** Publishes each table that has changed. One that fails holds up no other. */
export async function publishAll(run: IcebergRun): Promise<void> {
  const { context, project, leases, signal } = run;
  if (!project.iceberg) return dropAll(run);
  const request = { keepMs: project.iceberg.keepMs, purge: false };
  const failures: unknown[] = [];
  for (const published of publishedOf(project.streams, project.jobs)) {
    const turn = async (): Promise<void> => {
      if (isPublicationDue(context, await context.catalog.snapshot(), published, request))
        await leases.own(icebergLease(tableIdOf(published)), signal, publication(context, published, request));
    };
    await withRetries(context, publishing(published), signal, turn).catch((error: unknown) => failures.push(error));
  }
  if (failures.length > 0) throw failures[0];
}

/** For a live run: goes on publishing, one table at a time. In a fleet, whichever worker looks first does it. */
export function keepPublishing(run: IcebergRun): Promise<void> {
  const { context, project, leases, signal } = run;
  const { iceberg } = project;
  if (!iceberg) return withRetries(context, "dropping Iceberg tables", signal, () => dropAll(run), Infinity);
  const { catalog, clock, store } = context;
  const request = { keepMs: iceberg.keepMs, purge: false };
  const oneAtATime = new Mutex();

  const publishIfDue = async (published: Published, stop: AbortSignal): Promise<void> => {
    const id = tableIdOf(published);
    const lastAt = timeOf(publishedTable(catalog.latest, store, id)?.metadata.stamp ?? 0);
    // Another worker may just have done it.
    const isRecent = Math.abs(clock.now() - lastAt) < iceberg.everyMs / 2;
    if (stop.aborted || isRecent || !isPublicationDue(context, catalog.latest, published, request)) return;
    await leases.tryOwning(icebergLease(id), stop, publication(context, published, request));
  };
  const follow = (published: Published, stop: AbortSignal): Promise<void> => {
    let dueAt = clock.now();
    return supervise(context, publishing(published), stop, async () => {
      await clock.sleep(Math.min(Math.max(dueAt - clock.now(), 0), iceberg.everyMs), stop);
      await oneAtATime.runExclusive(() => publishIfDue(published, stop)).catch(rethrowAsTransient);
      dueAt = clock.now() + iceberg.everyMs;
    });
  };
  const tables = publishedOf(project.streams, project.jobs);
  return taskGroup(
    signal,
    tables.map((published) => (stop) => follow(published, stop)),
  );
}

/** A table that is no longer published would go on showing old rows, and keep old segments in the store. */
async function dropAll({ context, project, leases, signal }: IcebergRun): Promise<void> {
  const ids = publishedOf(project.streams, project.jobs).map(tableIdOf);
  for (const id of ids.filter((each) => context.catalog.latest.get("icebergTable", each))) {
    await leases.own(icebergLease(id), signal, ({ guard }) => dropTable(context, id, guard));
    context.logger.warn({ table: id }, `Dropped ${icebergLease(id)}, since the config no longer has "iceberg".`);
  }
}
