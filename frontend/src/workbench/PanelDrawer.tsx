import { Check, ChevronDown, ChevronUp, Minus, X } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import type { DebateTurn, Review, ReviewerProgress, ReviewEvent } from "../api/records";
import { refresh } from "../api/refresh";
import { useEvents } from "../api/useEvents";
import type { Reveal } from "../editor/Editor";
import { fileName } from "../ui/format";
import { Prose } from "../ui/Prose";
import { Spinner } from "../ui/Spinner";

const STATES = {
  running: { Icon: Spinner, tone: "accent", word: "running" },
  ok: { Icon: Check, tone: "good", word: "done" },
  failed: { Icon: X, tone: "bad", word: "failed" },
  skipped: { Icon: Minus, tone: "plain", word: "skipped" },
};

interface Seat {
  name: string;
  state: ReviewerProgress["state"];
  progress?: string;
  remark?: string | null;
}

/** Who is doing what, and what has been said: live while the review runs, then as it was stored. */
function usePanel({ id, status, reviewers, debate }: Review): {
  seats: Seat[];
  turns: readonly DebateTurn[];
} {
  const [seats, setSeats] = useState<ReadonlyMap<string, Seat>>(new Map());
  const [turns, setTurns] = useState<DebateTurn[]>([]);
  const reread = () => void refresh(["review", id]);
  function onEvent(event: ReviewEvent) {
    if (event.kind === "review") return reread();
    if (event.kind === "debate") return setTurns((earlier) => [...earlier, event]);
    const { reviewer: name, state, done, total } = event;
    const progress = state === "running" && total > 1 ? `${done}/${total}` : undefined;
    setSeats((all) => new Map(all).set(name, { name, state, progress }));
  }
  useEvents(status === "running" ? `/reviews/${id}/events` : null, onEvent, reread);
  if (status === "running") return { seats: [...seats.values()], turns };
  return {
    seats: reviewers.map(({ name, status: state, error, note }) => ({
      name,
      state,
      remark: error ?? note,
    })),
    turns: debate,
  };
}

interface Props {
  review: Review;
  onReveal: (place: Reveal) => void;
}

function Transcript({
  seats,
  turns,
  onReveal,
}: ReturnType<typeof usePanel> & Pick<Props, "onReveal">) {
  const log = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  useEffect(() => {
    if (turns.length > 0 && following.current) log.current?.scrollTo(0, log.current.scrollHeight);
  }, [turns.length]);
  return (
    <div
      ref={log}
      className="transcript"
      role="log"
      aria-label="Debate"
      tabIndex={0}
      onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) => {
        following.current = scrollTop + clientHeight >= scrollHeight - 24;
      }}
    >
      {seats.map(
        ({ name, remark }) =>
          remark && (
            <p key={name}>
              <strong>{name}</strong>
              <span className="faint">
                <Prose text={remark} />
              </span>
            </p>
          ),
      )}
      {turns.map(({ speaker, text, path, line }, index) => (
        <p key={index}>
          <strong>{speaker}</strong>
          <span className="soft">
            {path && (
              <button className="link mono" onClick={() => onReveal({ path, line: line ?? 1 })}>
                {fileName(path)}
                {line ? `:${line}` : ""}
              </button>
            )}{" "}
            <Prose text={text} />
          </span>
        </p>
      ))}
      {turns.length === 0 && (
        <span className="faint">
          Nothing has been debated. Reviewers argue only when a model is named.
        </span>
      )}
    </div>
  );
}

export function PanelDrawer({ review, onReveal }: Props) {
  const { seats, turns } = usePanel(review);
  const [open, setOpen] = useState<boolean>();
  if (open === undefined && review.status === "running" && turns.length > 0) setOpen(true);
  return (
    <section className="drawer" aria-label="Panel">
      <div className="row">
        <ul className="row wrap seats">
          {seats.map(({ name, state, progress, remark }) => {
            const { Icon, tone, word } = STATES[state];
            return (
              <li
                key={name}
                className="row"
                data-tone={tone}
                title={remark ? `${word}: ${remark}` : word}
              >
                <Icon /> {name} {progress} <span className="unseen">{word}</span>
              </li>
            );
          })}
          {seats.length === 0 && (
            <li className="faint">
              {review.status === "running" ? "Waiting for the panel…" : "No reviewer took part."}
            </li>
          )}
        </ul>
        <button
          className="button quiet small push"
          aria-expanded={open ?? false}
          onClick={() => setOpen(!open)}
        >
          Debate {turns.length > 0 && <span className="faint number">{turns.length}</span>}{" "}
          {open ? <ChevronDown /> : <ChevronUp />}
        </button>
      </div>
      {open && <Transcript seats={seats} turns={turns} onReveal={onReveal} />}
    </section>
  );
}
