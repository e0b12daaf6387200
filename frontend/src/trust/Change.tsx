import type { Activity } from "../api/records";
import { written } from "./weights";

export function Change({
  change: { reviewer, before, after },
}: {
  change: Activity["changes"][number];
}) {
  return (
    <span className="number">
      {reviewer} {written(before)} →{" "}
      <strong className="toned" data-tone={after > before ? "good" : "bad"}>
        {written(after)}
      </strong>
    </span>
  );
}
