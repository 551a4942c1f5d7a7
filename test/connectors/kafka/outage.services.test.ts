import { kafka, stream, t } from "continuum-pipeline";
import { expect, test } from "vitest";
import { testProject } from "../../core/project.ts";
import { freshTopic, kafkaBrokers } from "../../services.ts";
import { eventually, watchedSockets } from "./broker.ts";

test("while Kafka can't be reached, status says so and the read lag grows, and both end with the outage", async () => {
  let isDown = false;
  const reset = Object.assign(new Error("read ECONNRESET"), { code: "ECONNRESET" });
  const { sockets, socketFactory } = watchedSockets((socket) => isDown && socket.destroy(reset));
  const pings = stream("pings", { topic: await freshTopic(), columns: { at: t.timestamp() }, time: "at" });
  const log = kafka({ brokers: kafkaBrokers, socketFactory, retry: { retries: 0 } });
  const project = await testProject({ streams: [pings], log });
  const { url } = await (await project.another()).serve({ port: 0 });
  const stream0 = async () => (await (await fetch(`${url}/v1/status`)).json()).streams[0];
  const readLag = async () =>
    Number(/^continuum_stream_read_lag_seconds\S+ (.*)/m.exec(await (await fetch(`${url}/metrics`)).text())?.[1]);

  await project.app.append(pings, [{ at: "2026-03-01T00:00Z" }]);
  await project.live(async () => {
    await eventually(stream0).toMatchObject({ accepted: 1, failures: [] });
    expect(await readLag()).toBe(0);
    isDown = true;
    for (const socket of sockets) socket.destroy();
    await eventually(stream0).toMatchObject({
      failures: [{ doing: 'reading "pings"', message: expect.stringContaining("Kafka"), retrying: true }],
    });
    project.clock.skip(5000);
    expect(await readLag()).toBeGreaterThan(5);
    isDown = false;
    await eventually(stream0).toMatchObject({ failures: [] });
    expect(await readLag()).toBe(0);
  });
});
