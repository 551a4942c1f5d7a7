import { invalid } from "../../base/errors.ts";
import { isZone } from "../../base/time/calendar.ts";
import { zoneNamed } from "../../base/time/zone-names.ts";
import { call, type ExprNode, expectKind, plain, toNode } from "./expr-node.ts";

export const zoneRemedy = 'Use an IANA name, such as "America/New_York", or an offset, such as "+05:30".';

/** Some text as the name of a zone, in lower case. It fails for a record whose text is no zone, or is null. */
export function zoneNode(value: unknown, operation: string): ExprNode {
  const text = expectKind(toNode(value), "string", `The zone of ${operation}`);
  if (text.kind === "literal" && zoneNamed(text.text ?? "") === undefined)
    throw invalid(`${JSON.stringify(text.text)} is not a time zone.`, zoneRemedy);
  return call("zone", plain("string"), [text], false);
}

/** The zone of `part`. One that is the same for every row is checked now. */
export function partZoneNode(zone: unknown): ExprNode {
  if (typeof zone === "object" && zone !== null) return zoneNode(zone, "part");
  if (typeof zone === "string" && isZone(zone)) return toNode(zone);
  throw invalid(`"${zone}" is not a time zone.`, 'Use an IANA name, such as "America/New_York".');
}

/** The calls within an expression that `zoneNode` made. */
export function zonesIn(expr: ExprNode): Extract<ExprNode, { kind: "call" }>[] {
  const within = "args" in expr ? expr.args.flatMap(zonesIn) : [];
  return expr.kind === "call" && expr.operator === "zone" ? [...within, expr] : within;
}
