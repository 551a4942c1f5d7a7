import { twosComplement } from "../../base/twos-complement.ts";

/**
 * A least or greatest value as a manifest stores it, in Iceberg's "single-value serialization". `text` is the value as
 * DuckDB prints it, or microseconds for a timestamp.
 */
export function encodeBound(type: string, text: string, end: "least" | "greatest"): Buffer {
  if (type === "string") return Buffer.from(text);
  if (type === "boolean") return Buffer.of(text === "true" ? 1 : 0);
  if (type.startsWith("decimal")) return twosComplement(BigInt(text.replace(".", "")));
  const bytes = Buffer.alloc(8);
  if (type !== "double") bytes.writeBigInt64LE(BigInt(text));
  // Iceberg puts minus zero before zero, and DuckDB takes them as equal, so a bound of zero must cover both.
  else if (Number(text) === 0) bytes.writeDoubleLE(end === "least" ? -0 : 0);
  else bytes.writeDoubleLE(Number(text));
  return bytes;
}
