import { get } from "node:http";
import { symbols } from "./ticks.ts";

const aggregates = { ticks: { fn: "count" }, third: { fn: "nthLargest", column: "price", n: 3 } };

/** Starts a view of a stream of ticks, and gives its address. */
export async function createView(serverUrl, stream) {
  const reply = await fetch(`${serverUrl}/v1/views`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ stream, groupBy: ["symbol"], aggregates }),
  });
  if (!reply.ok) throw new Error(`A view of ${stream} was refused: ${await reply.text()}`);
  return `${serverUrl}/v1/views/${(await reply.json()).id}`;
}

/**
 * A client that checks each snapshot of a view. `onNew(from, to)` is told which ticks are new in it, by their places in
 * the stream. `seen` is how many it has seen, and is undefined until the first snapshot.
 */
export function subscribe(url, onNew) {
  const client = { seen: undefined, close: () => request.on("error", () => {}).destroy() };
  const take = ({ rows }) => {
    const total = rows.reduce((sum, { ticks }) => sum + ticks, 0);
    // Prices count up, so a symbol's third largest is two rounds of symbols before its last.
    const third = rows.reduce((largest, row) => Math.max(largest, row.third ?? 0), 0);
    if (total < client.seen || (total > 3 * symbols && third !== total - 2 * symbols)) {
      throw new Error(`A view is wrong after ${client.seen} ticks: ${JSON.stringify(rows)}`);
    }
    onNew(client.seen ?? total, total);
    client.seen = total;
  };
  let text = "";
  const request = get(url, { agent: false, headers: { accept: "text/event-stream" } }, (response) => {
    if (response.statusCode !== 200) throw new Error(`A view's client was refused with ${response.statusCode}.`);
    response
      .on("error", () => {})
      .on("data", (chunk) => {
        const events = (text + chunk).split("\n\n");
        text = events.pop();
        for (const event of events) if (event !== ":") take(JSON.parse(event.slice("data: ".length)));
      });
  });
  return client;
}
