import { useState } from "react";
import type { Finding } from "../api/records";
import { Choices } from "../ui/Choices";
import { Dialog } from "../ui/Dialog";
import { Prose } from "../ui/Prose";
import type { Decision } from "./useVerdicts";

const REASONS = { none: "No reason", wrong: "It is wrong", unwanted: "True, but unwanted" };
const LONGEST_NOTE = 2_000;

type Why = Pick<Decision, "reason" | "note">;

interface Props {
  finding: Finding;
  earlier: Why | undefined;
  onSave: (why: Why) => void;
  onClose: () => void;
}

export function ReasonDialog({ finding, earlier, onSave, onClose }: Props) {
  const [reason, setReason] = useState<keyof typeof REASONS>(earlier?.reason ?? "none");
  const [note, setNote] = useState(earlier?.note ?? "");
  return (
    <Dialog title="Why reject it?" onClose={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          onSave({
            reason: reason === "none" ? undefined : reason,
            note: note.trim() || undefined,
          });
          onClose();
        }}
      >
        <p className="soft">
          <Prose text={finding.message} />
        </p>
        <div>
          <Choices label="Reason" options={REASONS} value={reason} onChange={setReason} />
        </div>
        <label className="labelled">
          Note
          <input
            className="field"
            maxLength={LONGEST_NOTE}
            placeholder="Our handlers are documented in the OpenAPI file"
            value={note}
            onChange={({ target }) => setNote(target.value)}
          />
        </label>
        <p className="faint small">
          A note becomes a lesson, which the model reviewers read before they next look at this
          repository.
        </p>
        <button className="button primary push">Save</button>
      </form>
    </Dialog>
  );
}
