import type { Value } from "../../../base/live/values.ts";
import type { DataType } from "../../../base/schema/data-type.ts";
import type { ValueReader } from "../../../sql/live-decode/fields.ts";
import type { Scanner } from "../../../sql/live-decode/scanner.ts";
import type { Bounds, ParquetChunk } from "../../parquet/chunks.ts";
import type { ParquetLeaf } from "../../parquet/footer.ts";
import { Levels } from "../../parquet/levels.ts";
import { optionalChunk } from "../../parquet/optional-chunk.ts";
import { PageWriter } from "../../parquet/page-writer.ts";
import { PlainColumn } from "../../parquet/plain-column.ts";
import { layoutOf } from "../../parquet/row-layout.ts";
import { addersByType, type ScalarType, segmentLeaf } from "../../parquet/segment-scalars.ts";
import type { StagedColumn } from "./staged-column.ts";

const firstCapacity = 256;

/** Values as the live path holds them. */
abstract class ValueColumn {
  private values: Value[] = [];
  private readonly reader: ValueReader;

  constructor(reader: ValueReader) {
    this.reader = reader;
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
    return this.chunksOf(values);
  }

  protected abstract chunksOf(values: readonly Value[]): ParquetChunk[];
}

type Scalar = number | bigint | boolean | string;

/** Floats, booleans, bigints, decimals or JSON. */
export class ScalarColumn extends ValueColumn implements StagedColumn {
  private readonly type: ParquetLeaf["type"];
  private readonly page = new PlainColumn(firstCapacity);

  constructor(reader: ValueReader, type: ScalarType) {
    super(reader);
    this.type = segmentLeaf("", type).type;
  }

  protected chunksOf(values: readonly Value[]): ParquetChunk[] {
    const { page, type } = this;
    const add = addersByType[type];
    const levels = new Levels();
    const present = values.filter((value) => value !== null) as Scalar[];
    for (const value of values) levels.add(value === null ? 0 : 1);
    page.clear();
    for (const value of present) add(page, value);
    if (type === "BOOLEAN") page.packBits();
    // JSON's bounds would be of no use.
    const bounds = present.length > 0 && type !== "BYTE_ARRAY" ? this.boundsOf(present) : undefined;
    const statistics = { nulls: values.length - present.length, bounds };
    return [{ ...optionalChunk(values.length, levels, page.values()), statistics }];
  }

  private boundsOf(values: readonly Scalar[]): Bounds {
    const encoded = (value: Scalar): Uint8Array => {
      const bound = new PlainColumn(0);
      addersByType[this.type](bound, value);
      return new Uint8Array(bound.values());
    };
    let least = values[0] as Scalar;
    let greatest = least;
    for (const value of values) {
      if (value < least) least = value;
      else if (value > greatest) greatest = value;
    }
    // Parquet asks that a float's bounds take in both of its zeros.
    return { least: encoded(least === 0 ? -0 : least), greatest: encoded(greatest === 0 ? 0 : greatest) };
  }
}

const pageWriter = new PageWriter();

/** Lists or structs, laid out as in a changelog. DuckDB turns those into a segment's. */
export class NestedColumn extends ValueColumn implements StagedColumn {
  private readonly pages;

  constructor(reader: ValueReader, type: DataType) {
    super(reader);
    this.pages = layoutOf({ type }).leaves.map((leaf) => ({ leaf, page: new PlainColumn(firstCapacity) }));
  }

  protected chunksOf(values: readonly Value[]): ParquetChunk[] {
    return this.pages.map(({ leaf, page }) => {
      page.clear();
      const count = pageWriter.write(page, leaf, values);
      return { pages: [{ count, parts: [page.values()] }] };
    });
  }
}
