import { once } from "node:events";
import { createServer } from "node:http";
import { effect, embeddedLog } from "continuum-pipeline";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { choosySink } from "../../core/engine/sinks/choosy-sink.ts";
import { testProject } from "../../core/project.ts";
import { hour, order, orders, servedShop, shopJobs } from "../http/shop.ts";
import { launchChromium } from "./browser.ts";

const browser = await launchChromium();
afterAll(() => browser.close());

/** A page that may load nothing from elsewhere, and throw nothing. */
async function visit(url, options = {}) {
  const context = await browser.newContext(options);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith(new URL(url).origin) || faults.push(request.url()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  const shows = (text, within = "body") =>
    expect.poll(() => page.locator(within).innerText(), { timeout: 30_000 }).toMatch(text);
  return { page, shows, button: (name) => page.getByRole("button", { name, exact: typeof name === "string" }) };
}

test("it shows tiers, statuses and results, follows a run, and keeps records as text", async () => {
  const { app, url } = await servedShop();
  await app.archive();
  const { page, shows, button } = await visit(url);
  await button(/^archive, 2026-05-01 00:00/)
    .first()
    .waitFor();
  await shows(/✓ complete/, '[data-lane="sales"]');
  await button(/^~ provisional, 2026-05-01 09:00 to 2026-05-01 10:00. "orders" is complete only up to/).waitFor();
  await shows(/No run has sales, paid/);
  await shows(/~ provisional\s+2026-05-01 09:00/, "tr.unsettled");
  expect(await page.locator("path.settled").getAttribute("d")).toMatch(/^M.*L/);

  const hostile = '<img src=x onerror="document.title=1"><b>bold</b>';
  void app.run();
  await app.append(orders, [order(20, hostile)]);
  await shows(hostile, "tbody");
  await shows(/Nothing needs attention/);
  await button(/^log, 2026-05-01 20:00/).waitFor();
  expect([await page.locator("main img, main b").count(), await page.title()]).toEqual([0, "Continuum"]);
  await app.close();
  await shows(/Not connected[\s\S]*may be out of date/);
});

test("the join inspector gives the reasons and finds a key, and the address keeps its state", async () => {
  const { url } = await servedShop();
  const { page, shows, button } = await visit(url);
  await button(/^paid/).click();
  await button("Joins").click();
  await shows(/4 matched\s+4 pending\s+2 expired[\s\S]*pending as stalled: the other stream has fallen behind/);
  await page.getByLabel("Key").fill("o4");
  await page.keyboard.press("Enter");
  await shows(/o4\s+left.*matched[\s\S]*o4\s+right.*matched/, "tbody");
  await (await visit(page.url())).shows(/o4\s+right/, "tbody");
  await page.goBack();
  await shows(/o1\s+left.*expired/, "tbody");
});

test("a range is dragged or typed, tried, and re-run, by keyboard too", async () => {
  const changed = await (await servedShop()).another({ jobs: shopJobs({ factor: 2 }) });
  const { page, shows } = await visit(`${(await changed.serve({ port: 0 })).url}/?tab=rerun`);
  await shows(/Select a range first/);
  const { x, y, width } = await page.locator('[data-lane="sales"] .track').boundingBox();
  await page.mouse.move(x + 0.25 * width, y + 10);
  await page.mouse.down();
  await page.mouse.move(x + 0.5 * width, y + 10, { steps: 3 });
  await page.mouse.up();
  await expect
    .poll(() => decodeURIComponent(page.url()), { timeout: 30_000 })
    .toMatch(/start=2026-05-01T02:.*end=2026-05-01T04:/);

  const tabTo = async (name) => {
    const focused = () => page.evaluate(() => document.activeElement.name || document.activeElement.textContent);
    for (let presses = 0; (await focused()) !== name; presses++) {
      expect(presses, name).toBeLessThan(60);
      await page.keyboard.press("Tab");
    }
  };
  for (const [field, text] of [
    ["start", "2026-05-01 01:30"],
    ["end", "2026-05-01 03:00\n"],
  ]) {
    await tabTo(field);
    await page.keyboard.type(text);
  }
  await tabTo("Dry run");
  await page.keyboard.press("Enter");
  await shows(/2026-05-01 01:00 to 2026-05-01 03:00.*0 rows added, 2 changed and 0 removed/);
  const cents = async () => (await changed.query("sales", { from: hour(1), to: hour(4) })).map((row) => row.cents);
  expect(await cents()).toEqual([100, 200, 300]);
  await tabTo("Confirm the re-run");
  await page.keyboard.press("Enter");
  await shows(/✓ Re-ran/);
  expect(await cents()).toEqual([200, 400, 300]);
});

test("it asks for a token, shows rejects and a failing sink, and has a dark mode", async () => {
  let isDown = false;
  const sinks = [effect("mail", {}, async () => (isDown ? Promise.reject(new Error("No route")) : undefined))];
  const token = "read-0123456789abcdef";
  const { app, url, root, clock } = await servedShop({
    jobs: shopJobs({ sinks }),
    http: { tokens: { read: [token] } },
  });
  const log = await embeddedLog().connect({ root, directory: `${root}/.continuum`, clock });
  await log
    .append("orders", [[{ value: "<script>1</script>" }, { value: JSON.stringify(order(11)) }]])
    .finally(() => log.close());
  isDown = true;
  void app.run();
  const { page, shows, button } = await visit(url, { colorScheme: "dark" });
  await page.getByLabel("needs a token").fill(token);
  await button("Sign in").click();
  await button(/Sink mail of sales has been failing/).click();
  await shows(/mail\s+1\s+0\s+✕ failing since.*No route/, "tbody");
  await button("Re-run").click();
  await shows(/needs an admin token/);
  await button(/orders has 1 rejected message/).click();
  await shows(/not valid JSON.*<script>1<\/script>/, "tbody");
  expect(page.url()).not.toContain(token);
  expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe("rgb(15, 18, 23)");
});

test("it names failing work with its error, and the rows that a sink has refused, until they are put right", async () => {
  let isDown = false;
  const { state, sink } = choosySink((change) => change.kind === "upsert");
  const error = new Error("<b>No broker</b> answers");
  const project = await testProject({
    jobs: shopJobs({ sinks: [sink] }),
    faults: { log: (real) => ({ describe: (topic) => (isDown ? Promise.reject(error) : real.describe(topic)) }) },
  });
  await project.app.append(orders, [order(1)]);
  await project.run();
  const { page, shows, button } = await visit((await (await project.another()).serve({ port: 0 })).url);
  await project.live(async () => {
    isDown = true;
    await shows(/Reading "orders" keeps failing, since .*: <b>No broker<\/b> answers/, ".attention");
    await button(/Sink choosy of sales has refused 1 row/).click();
    await shows(/sink choosy.*Not this one.*north/, "tbody");
    expect(await page.locator(".attention").innerText()).not.toContain("Nothing needs attention");
    isDown = false;
    state.refuses = () => false;
    await project.app.retryRejects("sales");
    await shows(/Nothing needs attention/);
  });
});

test("another page can neither read nor trigger anything", async () => {
  const changed = await (await servedShop()).another({ jobs: shopJobs({ factor: 2 }) });
  const { url } = await changed.serve({ port: 0 });
  const elsewhere = createServer((_, response) =>
    response.setHeader("content-type", "text/html").end(`<iframe src="${url}"></iframe>`),
  );
  await once(elsewhere.listen(0, "127.0.0.1"), "listening");
  const page = await browser.newPage();
  onTestFinished(() => page.close().then(() => elsewhere.close().closeAllConnections()));
  await page.goto(`http://127.0.0.1:${elsewhere.address().port}`);
  const outcomes = await page.evaluate(async (target) => {
    const rerun = (options) => fetch(`${target}/v1/jobs/sales/rerun`, { method: "POST", body: "{}", ...options });
    const tries = [
      fetch(`${target}/v1/status`),
      rerun({ mode: "no-cors" }),
      rerun({ headers: { "content-type": "application/json" } }),
    ];
    return (await Promise.allSettled(tries)).map(({ status }) => status);
  }, url);
  expect(outcomes).toEqual(["rejected", "rejected", "rejected"]);
  expect(await page.frames()[1].locator("h1", { hasText: "Continuum" }).count()).toBe(0);
  expect((await changed.query("sales"))[1].cents).toBe(100);
});
