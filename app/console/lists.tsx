import type { JSX } from "preact";
import type { CatalogReport, JobReject, StreamReject } from "../../core/serving/reports/reports.ts";
import { pathOf, useLive } from "./api.ts";
import type { PanelProps } from "./detail.tsx";
import { Answer, cellText, number, plural, StatusTag, Table } from "./parts.tsx";
import { rangeText } from "./scale.ts";

export function Rejects({ kind, source, range }: PanelProps): JSX.Element {
  type Listed = { readonly total: number; readonly rejects: readonly (StreamReject | JobReject)[] };
  const live = useLive<Listed>(pathOf([`${kind}s`, source.name, "rejects"], kind === "job" ? range : {}), 3000);
  return (
    <Answer live={live}>
      {({ total, rejects }) => (
        <>
          <p class="quiet">
            {plural(total, "reject")}
            {total > rejects.length && `, of which these are ${number(rejects.length)}`}.
          </p>
          {total > 0 && (
            <Table
              label="Rejects"
              rows={rejects}
              columns={[
                [
                  "where",
                  (each) =>
                    "offset" in each
                      ? `partition ${each.partition}, offset ${each.offset}`
                      : `${each.step}, ${cellText(each.time)}`,
                ],
                ["reason", ({ reason }) => cellText(reason)],
                ["record", (each) => cellText("value" in each ? each.value : each.record)],
              ]}
            />
          )}
        </>
      )}
    </Answer>
  );
}

export function Sinks({ source, status }: PanelProps): JSX.Element {
  const sinks = status.jobs.find(({ name }) => name === source.name)?.sinks ?? [];
  if (sinks.length === 0) return <p class="quiet">This job has no sinks.</p>;
  return (
    <Table
      label="Sinks"
      rows={sinks}
      columns={[
        ["sink", ({ name }) => name],
        ["changes waiting", ({ pending }) => (pending === null ? "not started" : number(pending)), true],
        ["rows refused", ({ rejected }) => number(rejected), true],
        [
          "state",
          ({ failure, failingSince, fedBy }) => {
            if (failure) return `✕ failing since ${cellText(failingSince)}: ${failure}`;
            return fedBy === undefined ? "✓ delivering" : `fed by ${fedBy}`;
          },
        ],
      ]}
    />
  );
}

export function Ranges({ source, status }: PanelProps): JSX.Element {
  return (
    <Table
      label="Ranges"
      rows={status.jobs.find(({ name }) => name === source.name)?.ranges.toReversed() ?? []}
      columns={[
        ["status", (range) => <StatusTag status={range.status} />],
        ["range", rangeText],
        ["what holds it back", ({ reason }) => reason ?? "–"],
      ]}
    />
  );
}

export function Holes({ source }: PanelProps): JSX.Element {
  return (
    <Answer live={useLive<CatalogReport>(pathOf(["streams", source.name, "catalog"]))}>
      {({ holes }) =>
        holes.length === 0 ? (
          <p class="quiet">Every offset that has been noted has been read.</p>
        ) : (
          <Table
            label="Holes"
            rows={holes}
            columns={[
              ["kind", ({ kind, accepted }) => (accepted ? `${kind}, accepted` : kind)],
              ["partition", ({ partition }) => partition, true],
              ["offsets", ({ fromOffset, toOffset }) => `${fromOffset} to ${toOffset ?? "unknown"}`],
              ["times that it may cover", rangeText],
            ]}
          />
        )
      }
    </Answer>
  );
}
