import { once } from "node:events";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";

/** `stall` and `cut` pass half of the real answer's body. An object is answered in the service's place. */
export type Fault = "silence" | "stall" | "cut" | { readonly status: number; readonly body: string };

export interface FaultyProxy {
  readonly endpoint: string;
  /** Each request takes the next fault. Once there are none, requests pass untouched. */
  readonly faults: Fault[];
  readonly requests: IncomingMessage[];
  /** Nothing listens at its port for as long as `body` takes. */
  whileDown(body: () => Promise<unknown>): Promise<void>;
}

export async function faultyProxy(upstream: string): Promise<FaultyProxy> {
  const faults: Fault[] = [];
  const requests: IncomingMessage[] = [];
  const { hostname, port } = new URL(upstream);
  const handle = (incoming: IncomingMessage, outgoing: ServerResponse): void => {
    requests.push(incoming);
    const fault = faults.shift();
    if (fault === "silence") return;
    if (typeof fault === "object") {
      incoming.resume().on("end", () => outgoing.writeHead(fault.status).end(fault.body));
      return;
    }
    const { method, headers, url: path } = incoming;
    const forwarded = request({ hostname, port, path, method, headers, agent: false }, async (answer) => {
      const body = Buffer.concat(await answer.toArray());
      outgoing.writeHead(answer.statusCode ?? 502, answer.headers);
      if (fault === undefined) outgoing.end(body);
      else outgoing.write(body.subarray(0, body.length >> 1), () => fault === "cut" && outgoing.destroy());
    });
    incoming.pipe(forwarded.on("error", () => outgoing.destroy()));
  };
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
  });
  const { port: own } = server.address() as AddressInfo;
  const whileDown = async (body: () => Promise<unknown>): Promise<void> => {
    server.close().closeAllConnections();
    await body();
    await once(server.listen(own, "127.0.0.1"), "listening");
  };
  return { endpoint: `http://127.0.0.1:${own}`, faults, requests, whileDown };
}
