import { readFileSync } from "node:fs";
import { expect, onTestFinished } from "vitest";
import { Folder } from "../../app/cli/command.ts";
import { freshDatabase, freshName, freshTopic, kafkaAndS3Variables, temporalAddress } from "../../services.ts";

export const patiently = (probe) => expect.poll(probe, { timeout: 120_000, interval: 200 });
const example = (file) => readFileSync(new URL(`../../../jobs/flights/${file}`, import.meta.url), "utf8");

/** The flights on every real service. Each process has a folder, and so a cache, of its own. */
export class Cluster {
  workers = [];

  static async create(topics) {
    const cluster = new Cluster();
    const prefix = freshName();
    for (const name of topics) await freshTopic({ name: `${prefix}-${name}`, partitions: 3 });
    // The example's jobs, on topics of this test's own, and with segments small enough to make a backlog of many.
    const jobs = example("jobs.ts").replace(
      /stream\("([\w-]+)", \{/g,
      `$& topic: "${prefix}-$1", archive: { segmentSize: "256KiB" },`,
    );
    cluster.files = {
      "continuum.config.ts": example("fleet.config.ts"),
      "kafka-s3.config.ts": example("kafka-s3.config.ts"),
      "jobs.ts": jobs,
    };
    cluster.env = {
      ...(await kafkaAndS3Variables()),
      DATABASE_URL: await freshDatabase(),
      TEMPORAL_ADDRESS: temporalAddress,
    };
    cluster.commands = cluster.folder();
    return cluster;
  }

  folder() {
    const folder = new Folder(this.files, this.env);
    onTestFinished(() => folder.remove());
    return folder;
  }

  async addWorker() {
    const { child, ended, untilLogged } = this.folder().start("worker --port 0 --log-level debug");
    let text = "";
    child.stderr.on("data", (chunk) => {
      text += chunk;
    });
    const lines = () =>
      text
        .split("\n")
        .slice(0, -1)
        .filter((line) => line.startsWith("{"))
        .map((line) => JSON.parse(line));
    await untilLogged("Working until");
    const { url } = lines().find((line) => line.url);
    const worker = {
      child,
      ended,
      url,
      lines,
      tasks: (kind) => lines().filter(({ task }) => task?.kind === kind).length,
    };
    this.workers.push(worker);
    return worker;
  }

  /** The workers that have been neither killed nor paused. */
  get active() {
    return this.workers.filter(({ isOut }) => !isOut);
  }

  signal(worker, signal) {
    worker.isOut = signal !== "SIGCONT";
    worker.child.kill(signal);
  }

  async ask(path, body, worker = this.active[0]) {
    const options = body && {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(body),
    };
    return (await fetch(worker.url + path, options)).json();
  }
}
