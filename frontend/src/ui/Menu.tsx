import type { LucideIcon } from "lucide-react";
import { type MouseEvent, type ReactNode, useId, useRef } from "react";

const TALLEST = 170;

interface Props {
  label: string;
  icon: LucideIcon;
  children: ReactNode;
}

/** An icon button that opens a list of links and buttons. */
export function Menu({ label, icon: Icon, children }: Props) {
  const id = useId();
  const menu = useRef<HTMLDivElement>(null);
  function place({ currentTarget }: MouseEvent) {
    const { top, bottom, right } = currentTarget.getBoundingClientRect();
    const [above, below] =
      bottom + TALLEST > innerHeight
        ? ["auto", `${innerHeight - top + 4}px`]
        : [`${bottom + 4}px`, "auto"];
    menu.current?.style.setProperty("inset", `${above} ${innerWidth - right}px ${below} auto`);
  }
  return (
    <>
      <button
        className="button quiet icon"
        aria-label={label}
        title={label}
        popoverTarget={id}
        onClick={place}
      >
        <Icon />
      </button>
      <div
        ref={menu}
        id={id}
        className="menu"
        popover="auto"
        role="presentation"
        onClick={() => menu.current?.hidePopover()}
      >
        {children}
      </div>
    </>
  );
}
