import { useEffect, useState } from "preact/hooks";

const fields = [
  "job",
  "stream",
  "tab",
  "from",
  "to",
  "start",
  "end",
  "column",
  "join",
  "side",
  "key",
  "after",
] as const;

/** All that the console is showing. `from` and `to` are the times in view; `start` and `end`, those selected. */
export type Place = { readonly [Field in (typeof fields)[number]]?: string | undefined };
export type Go = (change: Place) => void;

function read(): Place {
  const given = new URLSearchParams(location.search);
  return Object.fromEntries(fields.map((field) => [field, given.get(field) ?? undefined]));
}

/** It lives in the address, so a link shows a colleague the same, and the back button works. */
export function usePlace(): [Place, Go] {
  const [place, setPlace] = useState(read);
  useEffect(() => {
    const follow = (): void => setPlace(read());
    addEventListener("popstate", follow);
    return () => removeEventListener("popstate", follow);
  }, []);
  const go: Go = (change) => {
    const pairs = Object.entries({ ...read(), after: undefined, ...change }).filter((pair): pair is [string, string] =>
      Boolean(pair[1]),
    );
    history.pushState(null, "", `?${new URLSearchParams(pairs)}`);
    setPlace(read());
  };
  return [place, go];
}
