// Opens DuckDB beside a worker of the program's own, lowers the background threads, and reports each thread's priority.
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { readlink } from "node:fs/promises";
import { getPriority } from "node:os";
import { basename } from "node:path";
import { Worker } from "node:worker_threads";
import { DuckDBInstance } from "@duckdb/node-api";
import { LinuxThreads } from "../../../connectors/node-host/background-threads.ts";

const ids = () => readdirSync("/proc/self/task").map(Number);
const threads = new LinuxThreads();
const beforeDuckDb = ids();
const instance = await threads.adopt(() => DuckDBInstance.create(":memory:", { threads: "3" }));
const ofDuckDb = ids().filter((id) => !beforeDuckDb.includes(id));
const workerCode = `
  const { parentPort } = require("node:worker_threads");
  parentPort.on("message", () => parentPort.postMessage(require("node:os").getPriority()));`;
const worker = new Worker(workerCode, { eval: true, execArgv: [] });

const before = getPriority();
await threads.lowerPriority();
await threads.lowerPriority();
worker.postMessage("priority");
const [ofWorker] = await once(worker, "message");
const pool = getPriority(Number(basename(await readlink("/proc/thread-self"))));
process.send({ before, main: getPriority(), ofWorker, pool, duckDb: [...new Set(ofDuckDb.map(getPriority))] });
await worker.terminate();
instance.closeSync();
