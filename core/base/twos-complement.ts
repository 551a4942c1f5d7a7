/** An integer as Avro and Iceberg store a decimal's units: big-endian, and by default in as few bytes as can hold it. */
export function twosComplement(integer: bigint, length = fewestBytes(integer)): Buffer {
  const hex = BigInt.asUintN(length * 8, integer).toString(16);
  return Buffer.from(hex.padStart(length * 2, "0"), "hex");
}

function fewestBytes(integer: bigint): number {
  return Math.ceil(((integer < 0n ? ~integer : integer).toString(2).length + 1) / 8);
}
