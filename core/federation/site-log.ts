import { invalid, isKind, messageOf } from "../base/errors.ts";
import { limits } from "../base/limits.ts";
import { type DataType, mapValues, type Schema } from "../base/schema/data-type.ts";
import { toJson } from "../base/schema/values.ts";
import type { StreamSpec } from "../plan/stream-spec.ts";
import type { Log } from "../ports/log.ts";
import { fromArrow } from "./arrow-wire.ts";
import { checkAgreement } from "./chains.ts";
import { down } from "./replies.ts";
import type { Site } from "./site.ts";
import { type ExportName, exportText } from "./sources.ts";

/** Another site's export as a log, whose offsets are that site's own. This site's catalog notes what was read. */
export function siteLog(site: Site, stream: StreamSpec, from: ExportName): Log {
  const { columns } = stream;
  const wireColumns: Schema = {
    ...mapValues(columns, (type): DataType => ({ ...type, nullable: true })),
    _offset: { kind: "bigint", nullable: true },
  };
  let route: readonly string[] | undefined;
  return {
    label: `the export "${exportText(from)}"`,
    async describe() {
      const { path, answer } = await site.ask(from, { kind: "offsets" });
      checkAgreement(`export "${from.name}" of site "${path.at(-1)}"`, stream, answer);
      route = path;
      const { id, partitions, frontier, unread, holes } = answer;
      return { id, partitions, upstream: { frontier, unread, holes } };
    },
    async read({ topicId: id, partition, from: first, to, signal }, into) {
      let next = first;
      while (next < to && !into.full) {
        const { path, answer, body } = await site.ask(
          from,
          { kind: "records", columns, id, partition, from: next, to },
          { route, signal },
        );
        try {
          for await (const rows of fromArrow(body, wireColumns, answer.rows)) {
            for (const { _offset, ...row } of rows) {
              const value = Buffer.from(toJson(withDates(row, columns)));
              into.add(Number(_offset), -1, value, 0, -1, 0, value.length, 0, 0);
            }
          }
          if (answer.gone) return { next, gone: true };
          if (!(next < answer.next && answer.next <= to)) throw new Error("it gave offsets that were not asked for");
        } catch (error) {
          throw isKind(error, "unavailable") ? error : down(path.at(-1) ?? "", messageOf(error));
        }
        next = answer.next;
      }
      return { next, gone: false };
    },
    append: () => Promise.reject(invalid(`"${exportText(from)}" is another site's.`, "Add the records there.")),
    wait: (_topic, _ends, timeoutMs, signal) =>
      site.context.clock.sleep(Math.min(timeoutMs, limits.sitePollMs), signal),
    retentionMs: async () => undefined,
    async close() {},
  };
}

/** Arrow gives a time as a number, which a stream would take only if its size left no doubt of the unit. */
function withDates(row: Readonly<Record<string, unknown>>, columns: Schema): unknown {
  const convert = (value: unknown, type: DataType): unknown => {
    if (value === null) return null;
    if (type.kind === "list") return (value as unknown[]).map((item) => convert(item, type.item));
    if (type.kind === "struct") return withDates(value as Record<string, unknown>, type.fields);
    return type.kind === "timestamp" ? new Date(Number(value)) : value;
  };
  return mapValues(columns, (type, name) => convert(row[name], type));
}
