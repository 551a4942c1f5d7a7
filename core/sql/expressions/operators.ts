import type { Operator } from "../../plan/expressions/expr-node.ts";
import { arithmeticOperators } from "./arithmetic.ts";
import { comparisonOperators } from "./comparison.ts";
import { conversionOperators } from "./conversion.ts";
import type { OperatorForms } from "./forms.ts";
import { logicOperators } from "./logic.ts";
import { roundingOperators } from "./rounding.ts";
import { structOperators } from "./struct.ts";
import { textOperators } from "./text.ts";
import { timeOperators } from "./time.ts";
import { zoneOperators } from "./zone.ts";

/** Every operator, with both of its forms. Their types are decided in `core/plan/expressions`. */
export const operatorForms: Readonly<Record<Operator, OperatorForms>> = {
  ...comparisonOperators,
  ...logicOperators,
  ...arithmeticOperators,
  ...roundingOperators,
  ...conversionOperators,
  ...textOperators,
  ...timeOperators,
  ...zoneOperators,
  ...structOperators,
};
