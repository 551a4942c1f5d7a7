import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import { open } from "continuum-pipeline";
import kafkajs from "kafkajs";
import { expect, onTestFinished } from "vitest";
import { paths } from "../../infra/services/settings.ts";
import { bundle } from "../bundle.ts";
import { select } from "../core/engine/sinks/readers.ts";
import { freshBucket, freshDatabase, freshName, kafkaBrokers, s3Options } from "../services.ts";
import { billingConfig } from "./billing-config.ts";
import { BillingProcess, patiently } from "./billing-process.ts";

const tickMs = 100;
export const regularAccount = (id) => `a${(id * 7) % 11}`;

/** A project on the real services under a steady load, whose runs are processes of their own. */
export class Billing {
  folder = mkdtempSync(join(tmpdir(), "continuum-"));
  root = join(this.folder, "project");
  directory = join(this.root, ".continuum");
  sent = 0;
  /** The accounts that the checks expect to find nothing of. */
  erased = new Set();
  #acknowledged = [];
  #isFeeding = false;
  #fed;

  /** `store` changes how runs reach S3, and the checks always go straight to it. `edits` change the runs' source. */
  static async start({
    brokers = kafkaBrokers,
    store = {},
    perTick = 5,
    accountOf = regularAccount,
    edits,
    ...options
  } = {}) {
    const billing = new Billing();
    onTestFinished(() => rmSync(billing.folder, { recursive: true, force: true }));
    mkdirSync(billing.root);
    const [topic, bucket, url] = [freshName(), await freshBucket(), await freshDatabase()];
    billing.settings = { brokers, topic, url, store: { ...s3Options, bucket }, ...options };
    billing.runSettings = { ...billing.settings, store: { ...s3Options, bucket, ...store }, root: billing.root };
    billing.script = await bundle(new URL("billing-run.ts", import.meta.url), billing.folder, { edits });
    const client = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING });
    const [admin, producer] = [client.admin(), client.producer({ retry: { retries: 0 } })];
    onTestFinished(() => admin.disconnect());
    billing.admin = admin;
    await admin.createTopics({ topics: [{ topic, numPartitions: 3 }], waitForLeaders: false });
    billing.load = { producer, perTick, accountOf };
    await producer.connect();
    billing.startFeeding();
    onTestFinished(() => billing.stopFeeding().then(() => producer.disconnect()));
    return billing;
  }

  /** A process that has loaded, and begins at `go`. `wrapper` is a command that starts it. */
  prepare(wrapper = [], script = this.script, settings = {}) {
    return new BillingProcess([
      ...wrapper,
      process.execPath,
      script,
      JSON.stringify({ ...this.runSettings, ...settings }),
    ]);
  }

  async open(root = this.root) {
    const app = await open(billingConfig(this.settings), { root });
    onTestFinished(() => app.close());
    return app;
  }

  async #delivered() {
    const counts = "SELECT least((SELECT count(*) FROM balances), (SELECT coalesce(sum(charges), 0) FROM totals)) AS n";
    return select(this.settings.url, counts).then(
      ([{ n }]) => Number(n),
      () => 0,
    );
  }

  /** Waits until both tables hold more than they do now. */
  async progresses() {
    const before = await this.#delivered();
    await patiently(() => this.#delivered()).toBeGreaterThan(before);
  }

  /** Stops the load. The live run must then bring all four sinks to what a plain loop makes of the topic. */
  async checkSinks() {
    await this.stopFeeding();
    const { topic, url } = this.settings;
    const all = (await this.read(topic)).map(([, value]) => value);
    const ids = new Set(all.map(({ id }) => id));
    expect(this.#acknowledged.filter((id) => !ids.has(id))).toEqual([]);
    this.charges = all.filter(({ account }) => !this.erased.has(account));
    expect(this.charges.length).toBeGreaterThan(0);
    this.expected = expectedOf(this.charges);
    for (const [name, rows] of Object.entries(this.expected)) {
      const differences = (found) => differencesOf(rows, found.map(shapes[name]));
      await patiently(async () => differences(await select(url, `SELECT * FROM ${name}`))).toEqual([]);
      const inTopic = async () => [...new Map(await this.read(`${topic}-${name}`)).values()].filter(Boolean);
      await patiently(async () => differences(await inTopic())).toEqual([]);
    }
  }

  /** The same of the results, and that `verify` finds nothing. */
  async checkResults(app) {
    for (const [name, rows] of Object.entries(this.expected))
      expect(differencesOf(rows, (await app.query(name)).map(shapes[name]))).toEqual([]);
    expect((await app.verify()).faults).toEqual([]);
    expect((await app.status()).streams[0]).toMatchObject({ holes: [], unread: 0, rejected: 0 });
  }

  async check() {
    await this.checkSinks();
    await this.checkResults(await this.open());
  }

  startFeeding() {
    this.#isFeeding = true;
    this.#fed = this.#feed();
  }

  /** Stops the steady load, and sends this many charges at once. */
  async burst(count) {
    await this.stopFeeding();
    await this.#send(count);
  }

  async #feed() {
    for (; this.#isFeeding; await setTimeout(tickMs)) await this.#send(this.load.perTick);
  }

  async #send(count) {
    const { producer, accountOf } = this.load;
    const charges = Array.from({ length: count }, () => {
      const id = ++this.sent;
      return { id, account: accountOf(id), cents: 1 + (id % 997), at: new Date() };
    });
    const messages = charges.map((charge) => ({ key: charge.account, value: JSON.stringify(charge) }));
    // One that fails may have landed or not. The topic says which.
    await producer.send({ topic: this.settings.topic, messages, acks: -1, timeout: 2000 }).then(
      () => this.#acknowledged.push(...charges.map(({ id }) => id)),
      () => producer.connect().catch(() => {}),
    );
  }

  stopFeeding() {
    this.#isFeeding = false;
    return this.#fed;
  }

  /** A topic's committed keys and values, through a client that shares no code with ours. */
  async read(topic) {
    const options = ["-b", this.settings.brokers.join(), "-C", "-t", topic, "-e", "-q", "-f", "%k\t%s\n"];
    const { stdout } = await promisify(execFile)(paths.kcat, options, { maxBuffer: 1 << 29 });
    const lines = stdout.split("\n").filter(Boolean);
    return lines.map((line) => line.split("\t")).map(([key, value]) => [key, value && JSON.parse(value)]);
  }
}

export const shapes = {
  totals: ({ windowStart, account, charges, cents }) =>
    `${new Date(windowStart).getTime()} ${account} ${charges} ${cents}`,
  balances: ({ id, balance }) => `${id} ${balance}`,
};

function expectedOf(charges) {
  const [totals, balanceOf] = [new Map(), new Map()];
  const balances = [];
  for (const { id, account, cents, at } of charges.toSorted((a, b) => Date.parse(a.at) - Date.parse(b.at))) {
    const windowStart = Math.floor(Date.parse(at) / 1000) * 1000;
    const total = totals.get(`${windowStart} ${account}`) ?? { windowStart, account, charges: 0, cents: 0 };
    totals.set(`${windowStart} ${account}`, { ...total, charges: total.charges + 1, cents: total.cents + cents });
    balanceOf.set(account, (balanceOf.get(account) ?? 0) + cents);
    balances.push({ id, balance: balanceOf.get(account) });
  }
  return { totals: [...totals.values()].map(shapes.totals), balances: balances.map(shapes.balances) };
}

/** The first few rows that are missing or extra. */
export function differencesOf(expected, found) {
  const counts = new Map();
  for (const row of found) counts.set(row, (counts.get(row) ?? 0) + 1);
  for (const row of expected) counts.set(row, (counts.get(row) ?? 0) - 1);
  return [...counts].filter(([, count]) => count !== 0).slice(0, 5);
}
