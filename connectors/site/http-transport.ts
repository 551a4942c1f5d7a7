import type { Transport } from "../../core/ports/transport.ts";

export const httpTransport: Transport = {
  async post(url, headers, body, signal) {
    const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "manual" });
    return {
      status: response.status,
      header: (name) => response.headers.get(name) ?? undefined,
      body: response.body ?? new Blob([]).stream(),
    };
  },
};
