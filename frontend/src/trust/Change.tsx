import type { Activity } from "../api/records";

export function Change({
  change: { reviewer, before, after },
}: {
  change: Activity["changes"][number];
}) {
  return (
    <span className="number">
      {reviewer} {before.toFixed(2)} →{" "}
      <strong className="toned" data-tone={after >= before ? "good" : "bad"}>
        {after.toFixed(2)}
      </strong>
    </span>
  );
}
