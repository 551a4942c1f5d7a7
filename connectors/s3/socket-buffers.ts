import type { OnReadOpts, Socket } from "node:net";

// By default Node.js reads a socket 64 KiB at a time, each time into new memory, and its HTTP parser copies that into
// more. Only a full garbage collection frees either, and those collections cost more than all the rest of a download.

/** A socket's option that reads into one large buffer. All sockets can share it, as the parser copies from it at once. */
export const sharedReads: OnReadOpts = {
  buffer: Buffer.allocUnsafeSlow(1 << 20),
  callback(this: Socket, bytes, buffer) {
    this.emit("data", buffer.subarray(0, bytes));
    return true;
  },
};

const { port1: nowhere } = new MessageChannel();
nowhere.close();

/** Frees a chunk that the parser made and nothing else holds. Node.js 20 has no `ArrayBuffer.transfer` to do it with. */
export function free({ buffer, byteLength }: Buffer): void {
  if (buffer instanceof ArrayBuffer && buffer.byteLength === byteLength) nowhere.postMessage(null, [buffer]);
}
