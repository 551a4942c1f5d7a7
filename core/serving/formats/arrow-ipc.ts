import { AsyncByteQueue, type RecordBatch, RecordBatchFileWriter, RecordBatchStreamWriter } from "apache-arrow";

/** The library's own queue takes all that it is given, however slow its reader. This one is emptied after each batch. */
class Written extends AsyncByteQueue {
  #parts: Uint8Array[] = [];

  override write(bytes: Uint8Array): void {
    this.#parts.push(bytes);
  }

  take(): Uint8Array {
    const bytes = Buffer.concat(this.#parts);
    this.#parts = [];
    return bytes;
  }
}

/** Record batches in one of Arrow's two layouts. The next is asked for only once the bytes of the last have been taken. */
export async function* arrowIpc(
  batches: AsyncIterable<RecordBatch>,
  layout: "file" | "stream",
): AsyncIterable<Uint8Array> {
  const written = new Written();
  const writer = layout === "file" ? new RecordBatchFileWriter() : new RecordBatchStreamWriter();
  writer.reset(written);
  for await (const batch of batches) {
    writer.write(batch);
    yield written.take();
  }
  writer.finish();
  yield written.take();
}
