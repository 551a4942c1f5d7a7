import { count, effect, embeddedLog, job, t, tumbling } from "continuum-pipeline";
import { expect, test } from "vitest";
import { Deployment, eventually } from "../deployment.ts";
import { HeldLog } from "../held-log.ts";
import { during, hour, readings } from "../readings.ts";

const source = readings();
const summed = (input, name) =>
  input.process(name, {
    columns: { value: t.int() },
    onEvent({ value }, state, emit) {
      state.set("sum", (state.get("sum") ?? 0) + value);
      emit({ value: state.get("sum") });
    },
  });
const flows = {
  records: source,
  windows: source.window(tumbling("1h")).aggregate(() => ({ readings: count() })),
  "two process steps": summed(summed(source, "once"), "twice"),
};

test.each(Object.keys(flows))("a slow re-run of %s keeps what live results took in meanwhile", async (name) => {
  const heard = [];
  const jobs = [job("subject", flows[name], { sinks: [effect("note", {}, (row) => void heard.push(row))] })];
  const deployment = new Deployment();
  const log = new HeldLog(embeddedLog());
  const [app, operator] = [await deployment.open({ jobs }), await deployment.open({ jobs, log })];
  const batches = [during(0, 2), [{ sensor: "late", value: 7, at: hour(1.1) }, ...during(2, 3)], during(3, 4)];
  const add = async (to, records) => {
    await to.append("readings", records);
    await to.run({ once: true });
    return to.query("subject");
  };
  await add(app, batches[0]);

  let isWaiting = false;
  log.allows = () => {
    isWaiting = true;
    return false;
  };
  const rerun = operator.rerun("subject");
  await eventually(() => isWaiting).toBe(true);
  const rows = await add(app, batches[1]);
  const calls = heard.length;
  log.allows = () => true;
  expect(await rerun).toMatchObject({ added: 0, changed: 0, removed: 0 });
  expect(await app.query("subject")).toEqual(rows);
  await app.run({ once: true });
  expect(heard).toHaveLength(calls);

  const undisturbed = await new Deployment().open({ jobs });
  for (const batch of batches.slice(0, 2)) await add(undisturbed, batch);
  expect(await add(app, batches[2])).toEqual(await add(undisturbed, batches[2]));
});
