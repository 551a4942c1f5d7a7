import type { JSX } from "preact";
import type { Status } from "../../core/ports/sink.ts";
import type { RowPage } from "../../core/serving/reports/row-page.ts";
import { pathOf, useLive } from "./api.ts";
import { Chart } from "./chart.tsx";
import type { PanelProps } from "./detail.tsx";
import { Answer, Choice, cellText, isSettled, number, plural, StatusTag, Table } from "./parts.tsx";

const chartRows = 5000;
const tableRows = 100;
const isNumeric = (type: string): boolean => /^(int|bigint|float|decimal)/.test(type);

export function Results({ kind, source, range, view, place, go }: PanelProps): JSX.Element {
  const asked = { ...range, order: "newest" };
  const drawn = useLive<RowPage>(pathOf([`${kind}s`, source.name, "rows"], { ...asked, limit: chartRows }), 2000);
  const listed = useLive<RowPage>(
    pathOf([`${kind}s`, source.name, "rows"], { ...asked, limit: tableRows, after: place.after }),
    2000,
  );
  const columns = Object.entries(source.columns);
  const measures = columns.filter(([, type]) => isNumeric(type)).map(([name]) => name);
  const measure = measures.find((name) => name === place.column) ?? measures[0];
  const keys = columns.filter(([, type]) => type === "string" || type === "boolean").map(([name]) => name);
  return (
    <>
      {measure !== undefined && drawn.value && drawn.value.rows.length > 0 && (
        <>
          <div class="controls">
            <Choice label="Chart" value={measure} choices={measures} onChoose={(column) => go({ column })} />
            {drawn.value.next && (
              <span class="quiet">Only the newest {number(chartRows)} rows are drawn. Select a shorter range.</span>
            )}
          </div>
          <Chart page={drawn.value} measure={measure} keys={keys} view={view} />
        </>
      )}
      <Answer live={listed}>
        {({ rows, next, note }) => (
          <>
            {note && <p class="quiet">{note}</p>}
            <div class="controls">
              <span class="quiet">
                {rows.length === 0
                  ? "No rows in this range."
                  : `${plural(rows.length, "row")}, newest first. Those in italics have not settled.`}
              </span>
              {place.after && (
                <button type="button" onClick={() => go({})}>
                  Newest
                </button>
              )}
              {next && (
                <button type="button" onClick={() => go({ after: next })}>
                  Older
                </button>
              )}
            </div>
            <Table
              label="Rows"
              rows={rows}
              rowStyle={(row) => (isSettled(row) ? undefined : "unsettled")}
              columns={[
                ["status", (row) => <StatusTag status={row._status as Status} />],
                ...columns.map(
                  ([name, type]) =>
                    [name, (row: RowPage["rows"][number]) => cellText(row[name]), isNumeric(type)] as const,
                ),
              ]}
            />
          </>
        )}
      </Answer>
    </>
  );
}
