import type { ReactNode } from "react";
import { CartesianGrid, Tooltip } from "recharts";
import { percent } from "../ui/format";

export const AXIS = {
  axisLine: false,
  tickLine: false,
  tick: { fill: "var(--text-faint)", fontSize: 11 },
};
export const SHARE_AXIS = {
  ...AXIS,
  type: "number" as const,
  domain: [0, 1],
  ticks: [0, 0.25, 0.5, 0.75, 1],
  tickFormatter: percent,
};
export const LINE = { stroke: "var(--accent)", strokeWidth: 1.75, isAnimationActive: false };
export const DOT = { r: 3, fill: "var(--accent)", stroke: "var(--surface)" };

export const moment = (time: string) =>
  new Date(time).toLocaleString("en", {
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    hour12: false,
  });

export const Grid = () => <CartesianGrid vertical={false} stroke="var(--line)" />;

/** A tooltip that describes the point under the pointer, or the one reached by the arrow keys. */
export function Tip<Point>({
  top,
  children,
}: {
  top?: number;
  children: (point: Point) => ReactNode;
}) {
  return (
    <Tooltip
      position={{ y: top }}
      isAnimationActive={false}
      cursor={{ stroke: "var(--line-strong)" }}
      wrapperStyle={{ zIndex: 2 }}
      content={({ active, payload: [first] }) =>
        active && first && <output className="tip">{children(first.payload)}</output>
      }
    />
  );
}
