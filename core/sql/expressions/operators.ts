import type { Operator } from "../../plan/expressions/expr-node.ts";
import { arithmeticOperators } from "./arithmetic.ts";
import { comparisonOperators } from "./comparison.ts";
import { conversionOperators } from "./conversion.ts";
import { exactDivisionOperators } from "./exact-division.ts";
import type { OperatorForms } from "./forms.ts";
import { jsonPathOperators } from "./json-path.ts";
import { jsonValueOperators } from "./json-values.ts";
import { listOperators } from "./list.ts";
import { logicOperators } from "./logic.ts";
import { roundingOperators } from "./rounding.ts";
import { structOperators } from "./struct.ts";
import { textOperators } from "./text.ts";
import { timeOperators } from "./time.ts";
import { decimalOperators } from "./to-decimal.ts";
import { zoneOperators } from "./zone.ts";

/** Every operator, with both of its forms. Their types are decided in `core/plan/expressions`. */
export const operatorForms: Readonly<Record<Operator, OperatorForms>> = {
  ...comparisonOperators,
  ...logicOperators,
  ...arithmeticOperators,
  ...exactDivisionOperators,
  ...roundingOperators,
  ...conversionOperators,
  ...decimalOperators,
  ...textOperators,
  ...timeOperators,
  ...zoneOperators,
  ...structOperators,
  ...listOperators,
  ...jsonPathOperators,
  ...jsonValueOperators,
};
