import { once } from "node:events";
import { createServer } from "node:http";
import { host } from "../../../infra/services/settings.ts";

/** The read side of a schema registry, on loopback, with one version of each subject. */
export async function startRegistry(subjects) {
  const answers = new Map();
  for (const [subject, registered] of Object.entries(subjects)) {
    answers.set(`/schemas/ids/${registered.id}`, registered);
    for (const version of [1, "latest"]) answers.set(`/subjects/${subject}/versions/${version}`, registered);
  }
  const server = createServer((request, response) => {
    const answer = answers.get(request.url.split("?")[0]);
    response.writeHead(answer ? 200 : 404).end(JSON.stringify(answer ?? { error_code: 40403 }));
  });
  await once(server.listen(0, host), "listening");
  return { url: `http://${host}:${server.address().port}`, stop: () => server.close().closeAllConnections() };
}
