import type { KeyedState } from "../../core/operators/common/state/keyed-state.ts";
import type { StateSpace } from "../../core/operators/common/state/state-space.ts";
import type { Project } from "./project.ts";

const watched = new WeakMap<StateSpace, Set<KeyedState<unknown>>>();

/** Notes each state that takes room in a space, which keeps its own list to itself. */
export function watchStates(space: StateSpace): void {
  const states = new Set<KeyedState<unknown>>();
  const noteChange = space.noteChange.bind(space);
  space.noteChange = (state, addedBytes) => {
    states.add(state as KeyedState<unknown>);
    noteChange(state, addedBytes);
  };
  watched.set(space, states);
}

/** The states of a project's live operators, as far as they have ever held anything. */
export function statesOf(project: Project): KeyedState<unknown>[] {
  return [...(watched.get(project.internals.runtime.stateSpace) ?? [])];
}

/** Moves a small state's entries to its spill file. Eviction passes once over an entry that has been used. */
export function spill(state: KeyedState<unknown>): void {
  const bytesBefore = state.heapBytes;
  state.evictSome();
  if (state.heapBytes >= bytesBefore) state.evictSome();
}
