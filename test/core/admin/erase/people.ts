import { type Continuum, count, job, stream, sum, t, tumbling } from "continuum-pipeline";
import type { StreamOptions } from "../../../../core/plan/stream-spec.ts";
import type { Message } from "../../../../core/ports/log.ts";
import { second } from "../../counting.ts";
import { findValue } from "../../find-value.ts";
import { type Project, type ProjectOptions, testProject } from "../../project.ts";

/** Ann is the one who asks to be erased. Her id sorts first, so it is among every file's bounds. */
export const ann = "ann-4f9c2e71d0";
export const annsEmail = `${ann}@example.com`;

const columns = { at: t.timestamp(), user: t.string(), amount: t.int() };
export type OrderOptions = Partial<StreamOptions<typeof columns>>;

/** No column declares the email. Times are in seconds. */
export function order(at: number, user: string, amount: number | string = 1): Message {
  return { key: user, value: JSON.stringify({ at: second(at), user, amount, email: `${user}@example.com` }) };
}

export function ordersAndSpend(options: OrderOptions = {}) {
  const orders = stream("orders", { columns, time: "at", lateness: "0s", ...options });
  const byUser = orders.window(tumbling("10s")).groupBy("user");
  const spend = job(
    "spend",
    byUser.aggregate((row) => ({ orders: count(), total: sum(row.amount) })),
  );
  return { orders, spend };
}

/** A stream's records, such as "3 bob". */
export async function recordsIn(app: Continuum): Promise<string[]> {
  return (await app.query("orders")).map(({ at, user }) => `${(at as Date).getTime() / 1000} ${user}`);
}

/** The job's rows, such as "0 bob 2". */
export async function rowsIn(app: Continuum): Promise<string[]> {
  const rows = await app.query("spend");
  return rows
    .map(({ windowStart, user, total }) => `${(windowStart as Date).getTime() / 1000} ${user} ${total}`)
    .sort();
}

export const placesOfAnn = (project: Project): Promise<string[]> => findValue(ann, project.directory);

export async function erasedIn(app: Continuum) {
  return (await app.status()).streams[0]?.erased;
}

export async function shop(options: ProjectOptions & { readonly stream?: OrderOptions } = {}) {
  const project = await testProject({ jobs: [ordersAndSpend(options.stream).spend], threads: 1, ...options });
  const put = (...messages: Message[]): Promise<void> => project.log.append("orders", [messages]);
  return {
    project,
    put,
    async archived(...messages: Message[]): Promise<void> {
      await put(...messages);
      await project.run();
      await project.app.archive();
    },
    eraseAnn: (app = project.app) => app.erase("orders", { where: { user: ann }, yes: true }),
    files: async () => (await project.app.catalog("orders", { files: true })).files?.map(({ path }) => path) ?? [],
  };
}
