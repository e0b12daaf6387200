import { TriangleAlert } from "lucide-react";
import type { ReviewHeader } from "../api/records";
import { Spinner } from "./Spinner";

const TONES = { Excellent: "good", Good: "good", Fair: "warn", "Needs Work": "bad" };

/** An unfinished review gets no grade, so that it can never look clean. */
export function ScoreBadge({ review: { status, score, grade } }: { review: ReviewHeader }) {
  if (status === "running")
    return (
      <span className="badge score" data-tone="accent">
        <Spinner /> Running
      </span>
    );
  if (status === "incomplete")
    return (
      <span className="badge score" data-tone="bad">
        <TriangleAlert /> Incomplete
      </span>
    );
  return (
    <span className="badge score" data-tone={grade ? TONES[grade] : "plain"}>
      <span className="number">
        <strong>{score}</strong>
        {score !== null && "/100"}
      </span>{" "}
      {grade ?? "No score"}
    </span>
  );
}
