import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, onTestFinished, test } from "vitest";
import { httpTransport } from "../../../connectors/site/http-transport.ts";

test("a body is whole, though garbage is collected before it is read", async () => {
  const server = createServer((_, response) => response.end("the rows")).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const body = await httpTransport.post(url, {}, "", new AbortController().signal).then((posted) => posted.body);

  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  for (let round = 0; round < 5; round++) {
    collect();
    await sleep(10);
  }
  expect(await text(body)).toBe("the rows");
});
