import type { LucideIcon } from "lucide-react";
import { type MouseEvent, type ReactNode, useId, useRef } from "react";

interface Props {
  label: string;
  icon: LucideIcon;
  children: ReactNode;
}

/** An icon button that opens a list of links and buttons beneath itself. */
export function Menu({ label, icon: Icon, children }: Props) {
  const id = useId();
  const menu = useRef<HTMLDivElement>(null);
  function place({ currentTarget }: MouseEvent) {
    const { bottom, right } = currentTarget.getBoundingClientRect();
    menu.current?.style.setProperty("inset", `${bottom + 4}px ${innerWidth - right}px auto auto`);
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
