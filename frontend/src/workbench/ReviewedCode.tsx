import { FileX } from "lucide-react";
import { useMemo } from "react";
import type { Finding, Review } from "../api/records";
import { Editor, type LineNow } from "../editor/Editor";
import { bySeverity } from "../findings/severities";
import type { useSelection } from "../findings/useSelection";
import { type Draft, isEditable, textIn, withText } from "../sources/drafts";
import { LeftOut } from "../sources/LeftOut";
import { Empty } from "../ui/Empty";
import { Loaded } from "../ui/Loaded";
import { Loading } from "../ui/Spinner";
import { CodePane } from "./CodePane";
import type { FileMark } from "./FileTree";
import { PanelDrawer } from "./PanelDrawer";
import { useSource } from "./reviews";

interface Props {
  review: Review;
  /** The findings in the list, in its order. */
  listed: readonly Finding[];
  selecting: ReturnType<typeof useSelection>;
  draft: Draft;
  onDraft: (change: Partial<Draft>) => void;
  onMove: (path: string, lineNow: LineNow) => void;
}

function marksOf(files: Review["files"], findings: readonly Finding[]) {
  const marks = new Map<string, FileMark>();
  for (const { path, status, reason } of files)
    if (status === "skipped") marks.set(path, { skipped: reason ?? "" });
  for (const { path, severity } of findings) {
    const mark = marks.get(path);
    const graver =
      mark?.severity && bySeverity({ severity: mark.severity }, { severity }) < 0
        ? mark.severity
        : severity;
    marks.set(path, { count: (mark?.count ?? 0) + 1, severity: graver });
  }
  return marks;
}

export function ReviewedCode({ review, listed, selecting, draft, onDraft, onMove }: Props) {
  const { selection, select, reveal, setReveal } = selecting;
  const paths = useMemo(() => review.files.map((file) => file.path), [review.files]);
  const marks = useMemo(() => marksOf(review.files, listed), [review.files, listed]);

  const path =
    reveal?.path ?? listed[0]?.path ?? paths.find((each) => !marks.has(each)) ?? paths[0];
  const skipped = path === undefined ? undefined : marks.get(path)?.skipped;
  const own = path === undefined ? undefined : textIn(draft, path);
  const unreadable = skipped !== undefined && own === undefined;
  const source = useSource(review.id, unreadable ? undefined : path);
  const here = useMemo(() => listed.filter((finding) => finding.path === path), [listed, path]);
  const edited = own !== undefined && source.data && own !== source.data.text;

  function body() {
    if (path === undefined)
      return review.status === "running" ? (
        <Loading>Reading the code…</Loading>
      ) : (
        <Empty icon={FileX} title="No file was reviewed" />
      );
    if (unreadable)
      return (
        <Empty icon={FileX} title="This file was skipped">
          {skipped}
        </Empty>
      );
    return (
      <Loaded query={source}>
        {({ text, language }) => (
          <Editor
            key={path}
            path={path}
            language={language}
            text={own ?? text}
            reviewed={text}
            readOnly={!isEditable(draft)}
            findings={here}
            selected={here.find(({ id }) => id === selection?.id)}
            reveal={reveal}
            onEdit={(changed) => onDraft(withText(draft, path, changed))}
            onMove={(lineNow) => onMove(path, lineNow)}
            onPick={(finding) => select(finding, "code")}
          />
        )}
      </Loaded>
    );
  }

  return (
    <CodePane
      paths={paths}
      marks={marks}
      open={path}
      onOpen={(opened) =>
        setReveal({
          path: opened,
          line: listed.find((finding) => finding.path === opened)?.line ?? 1,
        })
      }
      remark={edited ? "Edited since the review" : !isEditable(draft) && "Read-only"}
      footer={
        <>
          {draft.kind === "files" && <LeftOut reasons={draft.leftOut} />}
          <PanelDrawer review={review} onReveal={setReveal} />
        </>
      }
    >
      {body()}
    </CodePane>
  );
}
