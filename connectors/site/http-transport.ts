import type { Transport } from "../../core/ports/transport.ts";

export const httpTransport: Transport = {
  async post(url, headers, body, signal) {
    const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "manual" });
    return {
      status: response.status,
      header: (name) => response.headers.get(name) ?? undefined,
      body: bodyOf(response),
    };
  },
};

/** It holds the response itself, since Node.js empties the unread body of one that is collected as garbage. */
async function* bodyOf(response: Response): AsyncIterable<Uint8Array> {
  yield* response.body ?? [];
}
