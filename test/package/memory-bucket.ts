import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";

/** Just enough of S3, on loopback, to take the AWS SDK through an upload, a listing and a download. */
export async function memoryBucket() {
  const objects = new Map<string, Buffer>();
  const downloaded: string[] = [];
  const server = createServer(async (request, response) => {
    const [key = ""] = (request.url ?? "").split("?");
    const object = objects.get(key);
    if (request.method === "PUT") {
      objects.set(key, await buffer(request));
      response.end();
    } else if (request.method === "GET" && object) {
      downloaded.push(key);
      response.end(object);
    } else if (request.url?.includes("list-type=2")) {
      const prefix = key.replace(/\/?$/, "/");
      const wanted = prefix + (new URL(request.url, endpoint).searchParams.get("prefix") ?? "");
      const contents = [...objects]
        .filter(([name]) => name.startsWith(wanted))
        .map(
          ([name, { length }]) => `<Contents><Key>${name.slice(prefix.length)}</Key><Size>${length}</Size></Contents>`,
        );
      response.end(`<ListBucketResult>${contents.join("")}</ListBucketResult>`);
    } else {
      response.writeHead(404).end("<Error><Code>NoSuchKey</Code></Error>");
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { endpoint, downloaded, close: () => void server.close() };
}
