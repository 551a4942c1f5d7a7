import { stream, t } from "continuum-pipeline";
import type { Message } from "../../../../core/ports/log.ts";
import { columnsOnly, type Project, testProject } from "../../project.ts";

type Options = Parameters<typeof stream>[1];
export type Outcome = Record<string, unknown> | string | undefined;

const start = Date.parse("2026-01-01T00:00:00Z");

/** A stream called "events" whose event time is the log's, so that a test's messages need none. */
export function events(columns: Options["columns"], options: Partial<Omit<Options, "time">> = {}) {
  return stream("events", {
    ...options,
    columns: { ...columns, logged: t.timestamp().fromTimestamp() },
    time: "logged",
  });
}

export function send(project: Project, messages: readonly (Message | Message["value"])[]): Promise<void> {
  const whole = messages.map((one) => (one && typeof one === "object" && "value" in one ? one : { value: one }));
  return project.log.append("events", [whole.map((message, at) => ({ ...message, loggedAt: start + at }))]);
}

/** What became of each message that one `send` gave: its row, the reason for its reject, or nothing. */
export async function outcomes({ app }: Project, count: number): Promise<Outcome[]> {
  const all: Outcome[] = Array.from({ length: count });
  for (const { logged, ...row } of await app.query("events")) all[Number(logged) - start] = columnsOnly(row);
  for (const reject of (await app.rejects("events", { limit: count })).rejects)
    if ("offset" in reject) all[Number(reject.offset)] = reject.reason;
  return all;
}

export async function read(
  columns: Options["columns"],
  messages: Parameters<typeof send>[1],
  options?: Parameters<typeof events>[1],
): Promise<Outcome[]> {
  const project = await testProject({ streams: [events(columns, options)] });
  await send(project, messages);
  await project.run();
  return outcomes(project, messages.length);
}
