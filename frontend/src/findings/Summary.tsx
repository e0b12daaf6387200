import { useMemo } from "react";
import type { Review, Severity } from "../api/records";
import { WorkerNotice } from "../trust/PulseNotice";
import { counted, whole } from "../ui/format";
import { Notice } from "../ui/Notice";
import { Prose } from "../ui/Prose";
import { ScoreBadge } from "../ui/ScoreBadge";
import { Sentences } from "../ui/Sentences";
import { ReviewMenu } from "../workbench/ReviewMenu";
import { type Filters, isShown } from "./arrange";
import { SEVERITIES } from "./severities";

interface Props {
  review: Review;
  severities: readonly Severity[];
  onFilter: (change: Partial<Filters>) => void;
}

function Counts({ review: { findings }, severities, onFilter }: Props) {
  const shown = useMemo(
    () => Map.groupBy(findings.filter(isShown), ({ severity }) => severity),
    [findings],
  );
  return SEVERITIES.map((severity) => {
    const count = shown.get(severity)?.length ?? 0;
    const chosen = severities.includes(severity);
    const toggle = () =>
      onFilter({
        severities: chosen
          ? severities.filter((other) => other !== severity)
          : [...severities, severity],
      });
    return (
      (count > 0 || chosen) && (
        <button
          key={severity}
          className="button quiet small"
          data-severity={severity}
          data-tone="accent"
          aria-pressed={chosen}
          aria-label={`${count} ${severity}`}
          title={`Show only ${severity} findings`}
          onClick={toggle}
        >
          <span className="severity number">{whole(count)}</span>{" "}
          <span className="count-name">{severity}</span>
        </button>
      )
    );
  });
}

function Remarks({ title, lines }: { title: string; lines: readonly string[] }) {
  return (
    lines.length > 0 && (
      <details className="faint small">
        <summary>{title}</summary>
        <Sentences lines={lines} />
      </details>
    )
  );
}

export function Summary(props: Props) {
  const { status, summary, missing, notes, fixed, files } = props.review;
  const skipped = files.filter((file) => file.status === "skipped");
  return (
    <header className="summary">
      <div className="row">
        <ScoreBadge review={props.review} />
        <div className="row wrap counts">
          <Counts {...props} />
        </div>
        <ReviewMenu review={props.review} />
      </div>
      <div className="summary-text" tabIndex={0} role="group" aria-label="Summary">
        {status === "incomplete" && (
          <Notice tone="bad">
            <strong>This review is incomplete.</strong>
            <Sentences lines={missing} />
          </Notice>
        )}
        {status === "running" && <WorkerNotice work="review" />}
        {summary && (
          <p className="soft">
            <Prose text={summary} />
          </p>
        )}
        <div className="remarks">
          <Remarks
            title={`${whole(fixed.length)} fixed since last time`}
            lines={fixed.map(({ path, message }) => `${path}: ${message}`)}
          />
          <Remarks
            title={`${counted(skipped.length, "file")} skipped`}
            lines={skipped.map(({ path, reason }) => `${path}: ${reason}`)}
          />
          <Remarks title={counted(notes.length, "note")} lines={notes} />
        </div>
      </div>
    </header>
  );
}
