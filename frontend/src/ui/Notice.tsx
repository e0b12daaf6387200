import { CircleCheck, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";

const ICONS = { bad: TriangleAlert, warn: TriangleAlert, good: CircleCheck, accent: Info };

interface Props {
  tone: keyof typeof ICONS;
  children: ReactNode;
}

export function Notice({ tone, children }: Props) {
  const Icon = ICONS[tone];
  return (
    <div className="notice" data-tone={tone} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <div>{children}</div>
    </div>
  );
}
