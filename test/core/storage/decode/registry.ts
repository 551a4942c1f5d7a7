import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import avsc, { type Schema } from "avsc";
import { onTestFinished } from "vitest";

export const record = (fields: Record<string, unknown>, name = "Event") => ({
  type: "record",
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
});

/** The read side of a schema registry, on loopback, until the test ends. */
export async function testRegistry() {
  const paths = new Map<string, object>();
  const state = { requests: 0, down: false, authorization: undefined as string | undefined };
  const server = createServer((request, response) => {
    state.requests++;
    if (state.down) return void request.socket.destroy();
    const path = request.url?.split("?")[0] ?? "";
    const isKnownRoute = /^\/(schemas|subjects)\//.test(path);
    const refused = request.headers.authorization !== state.authorization;
    response.statusCode = refused ? 401 : paths.has(path) ? 200 : 404;
    response.end(JSON.stringify(refused ? {} : (paths.get(path) ?? { error_code: isKnownRoute ? 40403 : 404 })));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  let lastId = 0;

  function addVersion(subject: string, registered: object): void {
    const versions = `/subjects/${encodeURIComponent(subject)}/versions`;
    const { version = 0 } = (paths.get(`${versions}/latest`) ?? {}) as { version?: number };
    for (const name of [version + 1, "latest"])
      paths.set(`${versions}/${name}`, { ...registered, version: version + 1 });
  }

  /** Gives the function that frames a value, or bytes that are already encoded. */
  function register(schema: unknown, extra: { subject?: string; [more: string]: unknown } = {}) {
    const id = ++lastId;
    const registered = { schema: JSON.stringify(schema), ...extra };
    paths.set(`/schemas/ids/${id}`, registered);
    if (extra.subject) addVersion(extra.subject, { id, ...registered });
    return (value: unknown): Buffer =>
      Buffer.concat([
        Buffer.of(0, 0, 0, 0, id),
        Buffer.isBuffer(value) ? value : avsc.Type.forSchema(schema as Schema).toBuffer(value),
      ]);
  }
  return { url, state, paths, register, addVersion };
}
