import { Keyboard } from "lucide-react";
import { useState } from "react";
import { Dialog } from "../ui/Dialog";
import { useKeys } from "../ui/useKeys";

const KEYS = {
  j: "Next finding",
  k: "Previous finding",
  a: "Accept",
  r: "Reject",
  n: "Reject with a reason and a note",
  u: "Undo the verdict",
  "/": "Search the findings",
  Esc: "Leave the editor",
  "Ctrl Enter": "Review (⌘ Enter on a Mac)",
  "?": "Show this list",
};

export function Shortcuts() {
  const [open, setOpen] = useState(false);
  useKeys({ "?": () => setOpen(true) });
  return (
    <>
      <button
        className="button quiet icon"
        aria-label="Keyboard shortcuts"
        title="Keyboard shortcuts (?)"
        onClick={() => setOpen(true)}
      >
        <Keyboard />
      </button>
      {open && (
        <Dialog title="Keyboard shortcuts" onClose={() => setOpen(false)}>
          <dl className="shortcuts">
            {Object.entries(KEYS).map(([key, action]) => (
              <div key={key} className="row">
                <dt>{action}</dt>
                <dd className="push">
                  <kbd>{key}</kbd>
                </dd>
              </div>
            ))}
          </dl>
        </Dialog>
      )}
    </>
  );
}
