import type { FixOutcome } from "../api/records";
import { Prose } from "../ui/Prose";
import { FATES } from "./labels";

export function Output({ title, text }: { title: string; text: string }) {
  return (
    text !== "" && (
      <details className="faint small">
        <summary>{title}</summary>
        <pre className="output">{text}</pre>
      </details>
    )
  );
}

export function Outcomes({ outcomes }: { outcomes: readonly FixOutcome[] }) {
  return (
    <ul className="panel" aria-label="Fates">
      {outcomes.map(
        ({ finding_id, fate, message, path, line, reason, coder, attempts, test_output, diff }) => (
          <li key={finding_id} className="outcome">
            <span>
              <span className="badge" data-tone={FATES[fate].tone}>
                {FATES[fate].words}
              </span>
            </span>
            <div>
              <p className="row wrap">
                <strong>
                  <Prose text={message} />
                </strong>
                <span className="mono faint push">
                  {path}:{line}
                </span>
              </p>
              <p className="soft small">
                <Prose text={reason} />{" "}
                <span className="faint">
                  {coder === "rule"
                    ? "The rule's own fix."
                    : coder &&
                      `Written by the model${attempts > 1 ? `, in ${attempts} tries` : ""}.`}
                </span>
              </p>
              <Output title="Test output" text={test_output} />
              {fate !== "fixed" && <Output title="The edit that was tried" text={diff} />}
            </div>
          </li>
        ),
      )}
    </ul>
  );
}
