import { type RefObject, useEffect, useEffectEvent, useState } from "react";

/** Whether the pointer last moved over the list. Unlike :hover, it holds when the layout shifts. */
export function usePointerOnList(): boolean {
  const [onList, setOnList] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    const onPointer = ({ target }: PointerEvent) =>
      setOnList(target instanceof Element && target.closest(".findings-body") !== null);
    for (const type of ["pointermove", "pointerdown", "pointerleave"] as const) {
      document.documentElement.addEventListener(type, onPointer, { signal: listening.signal });
    }
    return () => listening.abort();
  }, []);
  return onList;
}

/** When something above a held list grows and pushes it down, scrolls it back under the pointer. */
export function useStillWhileHeld(scroller: RefObject<HTMLElement | null>, held: boolean) {
  const isHeld = useEffectEvent(() => held);
  useEffect(() => {
    const list = scroller.current;
    const content = list?.firstElementChild;
    if (!list || !(content instanceof HTMLElement)) return undefined;
    let top = list.getBoundingClientRect().top;
    const observer = new ResizeObserver(() => {
      const pushed = list.getBoundingClientRect().top - top;
      top += pushed;
      if (pushed === 0 || !isHeld()) return;
      // A short list has no room to scroll unless it is given some.
      content.style.minHeight = `${list.clientHeight + list.scrollTop + pushed}px`;
      list.scrollTop += pushed;
    });
    observer.observe(list);
    return () => observer.disconnect();
  }, [scroller]);
}
