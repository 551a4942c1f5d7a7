import { assert } from "../../../base/errors.ts";
import { mapValues } from "../../../base/schema/data-type.ts";
import type { ExprNode } from "../../../plan/expressions/expr-node.ts";
import { columnNode } from "../../../plan/expressions/row-ref.ts";
import { analysisOf } from "../../analyse.ts";
import type { SelectStep } from "../../select/step.ts";
import type { Step } from "../../step.ts";
import { place, placeOf } from "../place.ts";
import { isFallible } from "./fallible-steps.ts";
import { planText } from "./plan-text.ts";
import { inputsOf, withInputs } from "./tree.ts";

/**
 * Readies a plan for bad values. Expressions that can fail are hoisted into steps that work row by row. Each step that
 * can reject a row also gets an id of its own, since two branches may both have a "step 1 (where)".
 */
export function prepareChecks(plan: Step): Step {
  const prepared = new Map<Step, Step>();
  const textsByLabel = new Map<string, string[]>();

  const withRejectId = <S extends Step>(step: S): S => {
    if (!isFallible(step)) return step;
    const { label } = placeOf(step);
    const texts = [...new Set([...(textsByLabel.get(label) ?? []), planText(step)])];
    textsByLabel.set(label, texts);
    return { ...step, [place]: { label, id: `${label} ${texts.indexOf(planText(step))}` } };
  };

  const prepare = (step: Step): Step => {
    const known = prepared.get(step);
    if (known) return known;
    const own = withInputs(step, prepare);
    const hoisted = analysisOf(own).hoistFallible(own, (added) => withRejectId(extendedInput(own, added)));
    const done = withRejectId(hoisted);
    prepared.set(step, done);
    return done;
  };

  return prepare(plan);
}

function extendedInput(step: Step, added: Readonly<Record<string, ExprNode>>): SelectStep {
  const [input] = inputsOf(step);
  assert(input, "a step with expressions has an input");
  const values = { ...mapValues(input.columns, (_, name) => columnNode(input.columns, name)), ...added };
  return { kind: "select", input, values, columns: mapValues(values, ({ type }) => type), [place]: placeOf(step) };
}
