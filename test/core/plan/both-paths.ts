import { job } from "continuum-pipeline";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { Session } from "../../../core/sql/session.ts";
import { runBy } from "../paths.ts";
import { Project } from "../project.ts";

type Case<Expected> = [name: string, make: (row) => unknown, expected: Expected];

/**
 * Sends one record in bulk and again in a tick. Each of `values` must give its value both times, with no SQL in the
 * tick, and each of `rejects` must make a reject with its reason.
 */
export function expressionsOnBothPaths(
  source,
  record: object,
  { values, rejects }: { values: Case<unknown>[]; rejects: Case<RegExp>[] },
): void {
  const columnsOf = (row) => Object.fromEntries(values.map(([name, make]) => [name, make(row)]));
  const computed = job("computed", source.select(columnsOf));
  const failing = rejects.map(([name, make], at) =>
    job(
      `failing${at}`,
      source.select((row) => ({ [name]: make(row) })),
    ),
  );
  let project: Project;
  let rows: Record<string, unknown>[];
  let detours: string[];

  beforeAll(async () => {
    project = await Project.open({ jobs: [computed, ...failing] });
    await project.app.append(source, [record]);
    await runBy(project, "bulk");
    await project.app.append(source, [record]);
    const statements = vi.spyOn(Session.prototype, "rows");
    expect(await runBy(project, "tick")).toContain("tick");
    detours = statements.mock.calls.map(([text]) => text);
    statements.mockRestore();
    rows = await project.app.query(computed);
  });
  afterAll(() => project.close());

  test.each(values)("%s", (name, _, expected) => expect(rows.map((row) => row[name])).toEqual([expected, expected]));

  test("only the rejects detour through SQL", () => {
    const names = [...values, ...rejects].map(([name]) => name);
    const detoured = names.filter((name) => detours.some((text) => text.includes(`AS "${name}"`)));
    expect(detoured).toEqual(rejects.map(([name]) => name));
  });

  test.each(rejects.map((each, at) => [...each, at]))("%s is a reject", async (_name, _make, reason, at) => {
    expect(await project.app.query(failing[at])).toEqual([]);
    const found = await project.app.rejects(failing[at]);
    expect(found.rejects.map((each) => each.reason)).toEqual([expect.stringMatching(reason), found.rejects[0].reason]);
  });
}
