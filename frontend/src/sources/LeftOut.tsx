import { counted } from "../ui/format";
import { Sentences } from "../ui/Sentences";

/** The chosen files that the server never saw. */
export function LeftOut({ reasons }: { reasons: readonly string[] }) {
  if (reasons.length === 0) return null;
  return (
    <details className="left-out faint small">
      <summary>{counted(reasons.length, "file")} left out</summary>
      <Sentences lines={reasons} />
    </details>
  );
}
