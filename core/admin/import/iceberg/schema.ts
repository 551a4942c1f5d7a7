import { z } from "zod";

export type IcebergType =
  | string
  | { readonly type: "struct"; readonly fields: readonly Field[] }
  | { readonly type: "list"; readonly element: IcebergType }
  | { readonly type: "map"; readonly key: IcebergType; readonly value: IcebergType };

export interface Field {
  readonly id: number;
  readonly name: string;
  readonly type: IcebergType;
  /** Its value in the files that were written before it was added. */
  readonly "initial-default"?: unknown;
}

/** Gives field ids to the columns of a file that has none, by their names. */
export type NameMapping = readonly {
  readonly names: readonly string[];
  readonly "field-id"?: number | null | undefined;
  readonly fields?: NameMapping | null | undefined;
}[];

const typeShape: z.ZodType<IcebergType> = z.lazy(() =>
  z.union([
    z.string(),
    z.object({ type: z.literal("struct"), fields: fieldsShape }),
    z.object({ type: z.literal("list"), element: typeShape }),
    z.object({ type: z.literal("map"), key: typeShape, value: typeShape }),
  ]),
);

export const fieldsShape: z.ZodType<readonly Field[]> = z.array(
  z.object({ id: z.int(), name: z.string(), type: typeShape, "initial-default": z.unknown().optional() }),
);

export const nameMappingShape: z.ZodType<NameMapping> = z.lazy(() =>
  z.array(z.object({ names: z.array(z.string()), "field-id": z.int().nullish(), fields: nameMappingShape.nullish() })),
);

/** Says which part of a table's metadata or manifest breaks the specification. */
export function firstIssue({ issues: [issue] }: z.ZodError): string {
  return `${issue?.path.join(".")}: ${issue?.message}`;
}
