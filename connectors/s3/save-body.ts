import { open, rm } from "node:fs/promises";
import { IncomingMessage } from "node:http";
import { type Readable, Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { explainFullDisk } from "../../core/base/full-disk.ts";
import type { Attempt } from "./s3-requests.ts";
import { free } from "./socket-buffers.ts";

/** What a download may hold in memory while the disk takes what came before. */
const waitingBytesMax = 1 << 20;

/** Writes a response's body to a new file. If that fails, or the body is not of its stated length, it leaves no file. */
export async function saveBody(
  body: Readable,
  length: number | undefined,
  path: string,
  attempt: Attempt,
): Promise<void> {
  const opening = open(path, "w");
  let written = 0;
  const write = async (chunks: Buffer[]): Promise<void> => {
    attempt.progress();
    const file = await opening;
    let skipped = (await file.writev(chunks)).bytesWritten;
    for (const chunk of chunks) {
      // A disk that fills takes only some bytes, and gives its error at the next write.
      if (skipped < chunk.length) await file.writeFile(chunk.subarray(Math.max(skipped, 0)));
      skipped -= chunk.length;
      written += chunk.length;
      // Any other kind of body may give memory that its maker still uses.
      if (body instanceof IncomingMessage) free(chunk);
    }
  };
  const target = new Writable({
    highWaterMark: waitingBytesMax,
    construct: (done) => opening.then(() => done(), done),
    writev: (waiting, done) => write(waiting.map(({ chunk }) => chunk)).then(() => done(), done),
  });
  try {
    await pipeline(body, target, { signal: attempt.abortSignal }).finally(async () => (await opening).close());
    if (written !== (length ?? written)) throw new Error(`a download ended after ${written} of ${length} bytes`);
  } catch (error) {
    await rm(path, { force: true });
    throw explainFullDisk(error, path);
  }
}
