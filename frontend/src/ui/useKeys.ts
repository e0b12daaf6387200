import { useEffect, useEffectEvent } from "react";

// A filter keeps the focus after a choice, and `a` or `r` would then choose another of its options.
const OWNS_ITS_KEYS =
  "input:not([type=checkbox], [type=radio]), textarea, select:not(.filters *), dialog[open], [contenteditable=true]:not([aria-readonly])";

export const isTyping = () => Boolean(document.activeElement?.closest(OWNS_ITS_KEYS));

/** Single-key shortcuts for the whole page, which stand aside while someone types. */
export function useKeys(actions: Record<string, () => void>) {
  const onKey = useEffectEvent((event: KeyboardEvent) => {
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    if (isTyping()) return;
    event.preventDefault();
    action();
  });
  useEffect(() => {
    document.addEventListener("keydown", onKey);
    return () => document.removeEventListener("keydown", onKey);
  }, []);
}
