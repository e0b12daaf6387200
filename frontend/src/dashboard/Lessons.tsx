import { GraduationCap, Pencil, Trash2 } from "lucide-react";
import { useState } from "react";
import { answer, api } from "../api/client";
import type { Lesson } from "../api/records";
import { useSession } from "../session/useSession";
import { Confirm } from "../ui/Confirm";
import { Dialog } from "../ui/Dialog";
import { Empty } from "../ui/Empty";
import { Notice } from "../ui/Notice";
import { Panel } from "./Panel";
import { useTrustChange } from "./useTrustChange";

const pathOf = ({ id }: Lesson) => ({ params: { path: { lesson_id: id } } });

function LessonEditor({ lesson, onClose }: { lesson: Lesson; onClose: () => void }) {
  const [text, setText] = useState(lesson.text);
  const { mutate, isPending, error } = useTrustChange<void>(() =>
    answer(api.PUT("/api/v1/lessons/{lesson_id}", { ...pathOf(lesson), body: { text } })),
  );
  return (
    <Dialog title="Edit the lesson" onClose={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          mutate(undefined, { onSuccess: onClose });
        }}
      >
        <textarea
          className="field"
          aria-label="Lesson"
          rows={4}
          required
          value={text}
          onChange={({ target }) => setText(target.value)}
        />
        {error && <Notice tone="bad">{error.message}</Notice>}
        <button className="button primary push" disabled={isPending}>
          Save
        </button>
      </form>
    </Dialog>
  );
}

function Entry({ lesson }: { lesson: Lesson }) {
  const { may } = useSession();
  const [doing, setDoing] = useState<"edit" | "delete">();
  const remove = useTrustChange<void>(() =>
    answer(api.DELETE("/api/v1/lessons/{lesson_id}", pathOf(lesson))),
  );
  const close = () => setDoing(undefined);
  return (
    <li className="row">
      <div className="entry-text">
        <p>{lesson.text}</p>
        <p className="faint small">
          {lesson.rule} · told to {lesson.reviewers.join(", ")} in {lesson.repo}
        </p>
      </div>
      {may("reviewer") && (
        <>
          <button
            className="button quiet icon"
            aria-label="Edit lesson"
            title="Edit"
            onClick={() => setDoing("edit")}
          >
            <Pencil />
          </button>
          <button
            className="button quiet icon"
            aria-label="Delete lesson"
            title="Delete"
            onClick={() => setDoing("delete")}
          >
            <Trash2 />
          </button>
        </>
      )}
      {doing === "edit" && <LessonEditor lesson={lesson} onClose={close} />}
      {doing === "delete" && (
        <Confirm
          title="Delete this lesson?"
          action="Delete"
          onConfirm={remove.mutateAsync}
          onClose={close}
        >
          Reviewers will no longer be told “{lesson.text}”. The verdict stays.
        </Confirm>
      )}
    </li>
  );
}

export function Lessons({ lessons }: { lessons: readonly Lesson[] }) {
  return (
    <Panel title="Lessons">
      {lessons.length === 0 && (
        <Empty icon={GraduationCap} title="No lessons yet">
          Add a note when you reject a finding, and the model reviewers read it next time.
        </Empty>
      )}
      <ul className="entries">
        {lessons.map((lesson) => (
          <Entry key={lesson.id} lesson={lesson} />
        ))}
      </ul>
    </Panel>
  );
}
