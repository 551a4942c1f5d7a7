import { collect, count, type Flow, job, session, stream, sum, t, table, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { runBy, withLimits } from "../paths.ts";
import { columnsOnly, testProject } from "../project.ts";

const at = (second: number) => new Date(Date.UTC(2026, 4, 31, 23, 30, second));

const clicks = stream("clicks", {
  columns: {
    user: t.string(),
    page: t.string().nullable(),
    price: t.decimal(10, 2).nullable(),
    tags: t.list(t.string()).nullable(),
    place: t.struct({ x: t.bigint() }).nullable(),
    extra: t.json().nullable(),
    at: t.timestamp(),
  },
  time: "at",
});

const carts = table("carts", {
  columns: { id: t.int(), user: t.string(), cents: t.int(), at: t.timestamp() },
  key: "id",
  time: "at",
});

test.each(["tick", "bulk"] as const)("lists are in event order, typed, and without nulls, by %s", async (path) => {
  const lists = clicks.groupBy("user").aggregate((click) => ({
    'the "pages"': collect(click.page),
    prices: collect(click.price),
    tags: collect(click.tags),
    places: collect(click.place),
    extras: collect(click.extra),
    times: collect(click.at),
  }));
  const project = await testProject({ jobs: [job("lists", lists)] });
  await project.app.append(clicks, [
    { user: "a", page: "it's", price: "1.50", tags: [], place: { x: 2n ** 60n }, extra: { a: [1] }, at: at(5) },
    { user: "b", at: at(1) },
  ]);
  await project.run();
  await project.app.append(clicks, [
    { user: "a", page: "tied", tags: ["x", "y"], at: at(5) },
    { user: "a", page: "late", price: "0.05", extra: "text", at: at(2) },
  ]);
  expect(await runBy(project, path)).toEqual([path]);
  expect((await project.app.query("lists")).map(columnsOnly)).toEqual([
    {
      user: "a",
      'the "pages"': ["late", "it's", "tied"],
      prices: ["0.05", "1.50"],
      tags: [[], ["x", "y"]],
      places: [{ x: 2n ** 60n }],
      extras: ["text", { a: [1] }],
      times: [at(2), at(5), at(5)],
    },
    { user: "b", 'the "pages"': [], prices: [], tags: [], places: [], extras: [], times: [at(1)] },
  ]);
});

/** A list's limit is read as its job is built. */
const withShortLists = <R>(name: string, flow: Flow<R>) =>
  withLimits({ collectedValuesMax: 3 }, async () => job(name, flow));

test.each(["tick", "partials", "bulk"] as const)("a list past its limit costs only its row, by %s", async (path) => {
  const pages = (click) => ({ pages: collect(click.page), n: count() });
  const hourly = await withShortLists("hourly", clicks.window(tumbling("1h")).groupBy("user").aggregate(pages));
  const visits = await withShortLists("visits", clicks.window(session("1m")).groupBy("user").aggregate(pages));
  const project = await testProject({ jobs: [hourly, visits] });
  const of = (user: string, ...all: (string | null)[]) => all.map((page) => ({ user, page, at: at(0) }));
  await project.app.append(clicks, [...of("a", "1", "2", "3"), ...of("b", "1", null)]);
  await project.run();
  await project.app.append(clicks, [...of("a", "4", "5"), ...of("b", "2", "3")]);
  expect(await runBy(project, path)).toContain(path);
  for (const name of ["hourly", "visits"]) {
    expect(await project.app.query(name)).toMatchObject([{ user: "b", pages: ["1", "2", "3"], n: 4 }]);
    expect((await project.app.rejects(name)).rejects).toMatchObject([
      { record: { user: "a" }, reason: expect.stringContaining('The list "pages" has over 3 values. Use a shorter') },
    ]);
  }
});

test("a row comes back when a retraction brings its list within the limit, whichever column was too large", async () => {
  const totals = await withShortLists(
    "totals",
    carts.groupBy("user").aggregate((cart) => ({ ids: collect(cart.id), cents: sum(cart.cents) })),
  );
  const project = await testProject({ jobs: [totals] });
  const send = async (...rows: [id: number, user: string, cents: number, second: number][]) => {
    const versions = rows.map(([id, user, cents, second]) => ({ id, user, cents, at: at(second) }));
    await project.app.append(carts, versions);
    await runBy(project, "tick");
    const { rejects } = await project.app.rejects("totals");
    return { rows: (await project.app.query("totals")).map(columnsOnly), reasons: rejects.map(({ reason }) => reason) };
  };
  await send([1, "a", 1, 1], [2, "a", 1, 2], [3, "a", 1, 3]);
  expect(await send([4, "a", 1, 4])).toEqual({ rows: [], reasons: [expect.stringContaining("The list")] });
  expect(await send([2, "b", Number.MAX_SAFE_INTEGER, 5], [5, "b", 1, 6])).toEqual({
    rows: [{ user: "a", ids: [1, 3, 4], cents: 3 }],
    reasons: [expect.stringContaining("The sum")],
  });
  expect(await project.app.rerun("totals")).toMatchObject({ added: 0, changed: 0, removed: 0 });
});
