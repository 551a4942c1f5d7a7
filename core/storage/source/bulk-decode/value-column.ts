import type { Value } from "../../../base/live/values.ts";
import type { DataType } from "../../../base/schema/data-type.ts";
import type { ValueReader } from "../../../sql/live-decode/fields.ts";
import type { Scanner } from "../../../sql/live-decode/scanner.ts";
import type { ParquetChunk } from "../../parquet/chunks.ts";
import { PageWriter } from "../../parquet/page-writer.ts";
import { PlainColumn } from "../../parquet/plain-column.ts";
import { layoutOf } from "../../parquet/row-layout.ts";

import type { StagedColumn } from "./staged-column.ts";

const firstCapacity = 256;

const pageWriter = new PageWriter();

/** Values of any type, as the live path holds them. */
export class ValueColumn implements StagedColumn {
  private values: Value[] = [];
  private readonly reader: ValueReader;
  private readonly pages;

  constructor(reader: ValueReader, type: DataType) {
    this.reader = reader;
    this.pages = layoutOf({ type }).leaves.map((leaf) => ({ leaf, page: new PlainColumn(firstCapacity) }));
  }

  begin(rows: number): void {
    this.values = new Array<Value>(rows).fill(null);
  }

  set(row: number, value: Value): void {
    this.values[row] = value;
  }

  read(scanner: Scanner, row: number): boolean {
    const value = this.reader(scanner);
    this.values[row] = value;
    return value !== null;
  }

  chunks(): ParquetChunk[] {
    const { values } = this;
    this.values = [];
    return this.pages.map(({ leaf, page }) => {
      page.clear();
      const count = pageWriter.write(page, leaf, values);
      return { pages: [{ count, parts: [page.values()] }] };
    });
  }
}
