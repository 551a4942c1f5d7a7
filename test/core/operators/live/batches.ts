import { type Flow, job, type Stream } from "continuum-pipeline";
import { expect } from "vitest";
import { spill, statesOf } from "../../operator-states.ts";
import { runBy } from "../../paths.ts";
import { type Project, testProject } from "../../project.ts";

/** A re-run computes everything in bulk, so this holds the live path to that, to the last bit. */
export async function expectRerunToAgree({ app }: Project, name = "subject") {
  const read = async () => ({ rows: await app.query(name), rejects: (await app.rejects(name)).rejects });
  const live = await read();
  const report = await app.rerun(name);
  expect(await read()).toEqual(live);
  expect(report).toMatchObject({ added: 0, changed: 0, removed: 0 });
  return live;
}

/**
 * Computes the first batch in bulk, so that the operators' state must be filled from it. Each later one goes by a tick,
 * with the state in its spill file. Gives the rows and rejects, with which a re-run must agree.
 */
export async function afterTicks<R>(flow: Flow<R>, source: Stream<never>, batches: readonly (readonly object[])[]) {
  const project = await testProject({ jobs: [job("subject", flow)] });
  for (const [at, batch] of batches.entries()) {
    const path = at === 0 ? "bulk" : "tick";
    for (const state of statesOf(project)) spill(state);
    await project.app.append(source, batch);
    expect(await runBy(project, path), `batch ${at}`).toEqual([path]);
  }
  expect(project.warnings).toEqual([]);
  return expectRerunToAgree(project);
}
