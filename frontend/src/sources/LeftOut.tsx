import { counted } from "../ui/format";

/** The chosen files that the server never saw. */
export function LeftOut({ reasons }: { reasons: readonly string[] }) {
  if (reasons.length === 0) return null;
  return (
    <details className="left-out faint small">
      <summary>{counted(reasons.length, "file")} left out</summary>
      <ul className="sentences">
        {reasons.map((reason) => (
          <li key={reason}>{reason}</li>
        ))}
      </ul>
    </details>
  );
}
