import { open } from "node:fs/promises";

/** Some bytes of a file, or fewer if it ends before them. */
export async function readBytes(path: string, length: number, position = 0): Promise<Buffer> {
  const file = await open(path);
  try {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position);
    return buffer.subarray(0, bytesRead);
  } finally {
    await file.close();
  }
}
