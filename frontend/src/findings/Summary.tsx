import type { Review, Severity } from "../api/records";
import { usePulse } from "../trust/LiveTrust";
import { counted, whole } from "../ui/format";
import { Notice } from "../ui/Notice";
import { Prose } from "../ui/Prose";
import { ScoreBadge } from "../ui/ScoreBadge";
import { ReviewMenu } from "../workbench/ReviewMenu";
import type { Filters } from "./arrange";
import { SEVERITIES } from "./severities";

interface Props {
  review: Review;
  severities: readonly Severity[];
  onFilter: (change: Partial<Filters>) => void;
}

function Counts({ review, severities, onFilter }: Props) {
  const shown = review.findings.filter(({ folded }) => !folded);
  return SEVERITIES.map((severity) => {
    const count = shown.filter((finding) => finding.severity === severity).length;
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
        <ul className="sentences">
          {lines.map((line, index) => (
            <li key={index}>
              <Prose text={line} />
            </li>
          ))}
        </ul>
      </details>
    )
  );
}

export function Summary(props: Props) {
  const { status, summary, missing, notes, fixed, files } = props.review;
  const { noWorker } = usePulse();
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
            <ul className="sentences">
              {missing.map((line, index) => (
                <li key={index}>
                  <Prose text={line} />
                </li>
              ))}
            </ul>
          </Notice>
        )}
        {status === "running" && noWorker && (
          <Notice tone="warn">
            This review waits for a worker. Start one with <code>steelyard-worker</code>.
          </Notice>
        )}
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
